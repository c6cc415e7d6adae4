// Compiles the current package's addon into build/Release, or with --target into build/prebuilt/<target>.
import { parseArgs } from "node:util";
import { compileAddon, ZIG_TARGETS } from "./addon/compile.ts";

const { values, positionals } = parseArgs({ options: { target: { type: "string" } }, allowPositionals: true });
const targets = Object.keys(ZIG_TARGETS);
if (positionals.length !== 1 || (values.target !== undefined && !targets.includes(values.target))) {
  const usage = `NAME [--target ${targets.join("|")}]`;
  console.error(`Expected the arguments ${usage}, found "${process.argv.slice(2).join(" ")}".`);
  process.exit(2);
}

try {
  await compileAddon(process.cwd(), positionals[0], values.target);
} catch (error) {
  console.error((error as Error).message);
  process.exit(1);
}
