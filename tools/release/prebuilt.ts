// A release's prebuilt addons. Beside each lies the hash of what it was compiled from.
import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ADDONS } from "../addon/addons.ts";
import { compileAddon, outputOf, TEST_SOURCE, ZIG_TARGETS } from "../addon/compile.ts";
import { type Package, withSiblings } from "./workspace.ts";

export interface Prebuilt {
  readonly pkg: Package;
  readonly name: string;
  readonly platform: string;
  readonly path: string;
}

export function releasedPrebuilts(all: readonly Package[]): Prebuilt[] {
  return all.flatMap((pkg) => {
    const addon = ADDONS[pkg.manifest.name];
    if (!addon) return [];
    return Object.keys(ZIG_TARGETS)
      .filter((platform) => addon.systems.includes(platform.split("-")[0]))
      .map((platform) => ({ pkg, name: addon.name, platform, path: join(pkg.folder, outputOf(addon.name, platform)) }));
  });
}

/** Covers the compiler's flags, the headers' versions, and siblings' sources too, since an addon may include them. */
function hashOfInputs({ pkg }: Prebuilt, all: readonly Package[]): string {
  const headers = ["node-addon-api", "node-api-headers"].map((name) => pkg.manifest.dependencies?.[name]);
  const hash = createHash("sha256").update(JSON.stringify([headers, process.env.CXXFLAGS ?? ""]));
  hash.update(readFileSync(new URL("../addon/compile.ts", import.meta.url)));
  const folders = withSiblings(pkg, all).map(({ folder }) => join(folder, "native"));
  for (const folder of folders.filter(existsSync)) {
    for (const file of readdirSync(folder, { recursive: true, encoding: "utf8" }).sort()) {
      const path = join(folder, file);
      if (statSync(path).isFile() && !TEST_SOURCE.test(file)) hash.update(`\0${file}\0`).update(readFileSync(path));
    }
  }
  return hash.digest("hex");
}

function faultOf(prebuilt: Prebuilt, all: readonly Package[]): string | undefined {
  if (!existsSync(prebuilt.path)) return "none";
  const stamp = `${prebuilt.path}.inputs`;
  const isCurrent = existsSync(stamp) && readFileSync(stamp, "utf8") === hashOfInputs(prebuilt, all);
  return isCurrent ? undefined : "one from other sources";
}

/** Does nothing if the addon is current. */
export async function buildPrebuilt(
  prebuilt: Prebuilt,
  all: readonly Package[],
  compile = compileAddon,
): Promise<void> {
  if (!faultOf(prebuilt, all)) return;
  console.error(`Compiling ${prebuilt.name}.node for ${prebuilt.platform}.`);
  // Taken first, so that a source which changes under the compiler leaves the addon stale.
  const inputs = hashOfInputs(prebuilt, all);
  rmSync(`${prebuilt.path}.inputs`, { force: true });
  await compile(prebuilt.pkg.folder, prebuilt.name, prebuilt.platform);
  writeFileSync(`${prebuilt.path}.inputs`, inputs);
}

export function assertCurrent(prebuilt: Prebuilt, all: readonly Package[]): void {
  const found = faultOf(prebuilt, all);
  if (found)
    throw new Error(`Expected a current addon at ${prebuilt.path}, found ${found}. Run scripts/release again.`);
}
