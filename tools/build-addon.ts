// Compiles the current package's addon into build/Release, or with --target into build/prebuilt/<target>.
import { parseArgs } from "node:util";
import { ADDONS } from "./addon/addons.ts";
import { compileAddon, ZIG_TARGETS } from "./addon/compile.ts";

const { values, positionals } = parseArgs({ options: { target: { type: "string" } }, allowPositionals: true });
const targets = Object.keys(ZIG_TARGETS);
if (positionals.length !== 1 || (values.target !== undefined && !targets.includes(values.target))) {
  const usage = `NAME [--target ${targets.join("|")}]`;
  console.error(`Expected the arguments ${usage}, found "${process.argv.slice(2).join(" ")}".`);
  process.exit(2);
}

const system = values.target?.split("-")[0] ?? process.platform;
if (Object.values(ADDONS).some((addon) => addon?.name === positionals[0] && !addon.systems.includes(system))) {
  console.error(`The ${positionals[0]} addon is of no use on ${system}, so it is not built.`);
  process.exit(0);
}

try {
  await compileAddon(process.cwd(), positionals[0], values.target);
} catch (error) {
  console.error((error as Error).message);
  process.exit(1);
}
