// Finds and loads a package's addon. It is bundled into each package that has one, so that none needs a sibling for it.
import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { cpus } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

/** A glibc addon may load under musl and crash later, so musl is a platform of its own. */
export function hostPlatform(): string {
  const maps = "/proc/self/maps";
  const isMusl = process.platform === "linux" && existsSync(maps) && readFileSync(maps, "utf8").includes("/ld-musl-");
  return `${process.platform}-${process.arch}${isMusl ? "-musl" : ""}`;
}

/** Defined where an Intel Node runs on Apple silicon, which then calls itself "Apple M1" or "VirtualApple". */
export function rosettaWarning(): string | undefined {
  if (hostPlatform() !== "darwin-x64" || !cpus()[0]?.model.includes("Apple")) return undefined;
  return (
    "This Node is built for Intel and runs under Rosetta, so k3 gets no Metal and no direct reads. " +
    "Install the arm64 build from nodejs.org, and then install k3 again."
  );
}

/** Both are relative to the package's folder. */
export const localAddon = (name: string): string => `build/Release/${name}.node`;
export const prebuiltAddon = (name: string, platform: string): string => `prebuilt/${platform}/${name}.node`;

const loaded = new Map<string, unknown>();

/** Takes the addon that was compiled on this machine, else the prebuilt one. Throws with the reason and the remedy. */
export function loadNative<Addon>(name: string, packageFolder: URL): Addon {
  if (!loaded.has(name)) loaded.set(name, loadFirst(name, fileURLToPath(packageFolder)));
  return loaded.get(name) as Addon;
}

function loadFirst(name: string, folder: string): unknown {
  const platform = hostPlatform();
  const paths = [localAddon(name), prebuiltAddon(name, platform)].map((path) => join(folder, path));
  let cause: Error | undefined;
  for (const path of paths.filter(existsSync)) {
    try {
      return createRequire(path)(path);
    } catch (error) {
      cause ??= error as Error;
    }
  }
  const found = cause ? `one that does not load (${cause.message.split("\n")[0]})` : "none";
  throw new Error(
    `Expected the native addon ${name}.node for ${platform}, found ${found}. ${rosettaWarning() ?? remedy(folder)}`,
    {
      cause,
    },
  );
}

/** The absolute path works however the package was installed: globally, by pnpm, or with its scripts ignored. */
function remedy(folder: string): string {
  if (existsSync(join(folder, "src"))) return "Run scripts/setup in this checkout.";
  const script = join(folder, "dist/build-addon.js").replaceAll("'", "'\\''");
  return `Install g++ or Xcode's command line tools, then compile it: node '${script}'`;
}
