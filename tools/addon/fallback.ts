// Ships as dist/build-addon.js, and compiles its package's addon on the user's machine. With --if-needed it is the
// install script: it leaves a working addon alone and never fails, since the loader explains itself on first use.
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { ADDONS, type AddonSpec } from "./addons.ts";
import { compileAddon } from "./compile.ts";
import { hostPlatform, loadNative } from "./load.ts";

const folder = new URL("..", import.meta.url);
const packageName: string = JSON.parse(readFileSync(new URL("package.json", folder), "utf8")).name;
const { name, systems } = ADDONS[packageName] as AddonSpec;
const isInstall = process.argv.includes("--if-needed");

function isNeeded(): boolean {
  try {
    loadNative(name, folder);
    return false;
  } catch {
    return systems.includes(process.platform);
  }
}

if (!isInstall || isNeeded()) {
  try {
    console.error(`Compiling the addon of ${packageName} for ${hostPlatform()}.`);
    await compileAddon(fileURLToPath(folder), name);
  } catch (error) {
    console.error((error as Error).message);
    if (!isInstall) process.exitCode = 1;
  }
}
