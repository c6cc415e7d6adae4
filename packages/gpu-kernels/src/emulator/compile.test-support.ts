// Compiles C++ for tests. Results are kept under build/ by the hash of all that went into them, and each appears by
// one rename, so test files that run side by side can share them.
import { execFile, spawnSync } from "node:child_process";
import { createHash, randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

const CACHE = fileURLToPath(new URL("../../build/emulator", import.meta.url));
const words = (text: string): string[] => text.split(/\s+/).filter(Boolean);
const [compiler, ...compilerWords] = words(process.env.CXX ?? "c++");
const extraFlags = words(process.env.CXXFLAGS ?? "");

const version = spawnSync(compiler, [...compilerWords, "--version"], { encoding: "utf8" }).stdout ?? "";

export const isGcc: boolean = version.includes("Free Software Foundation");

function cachePath(inputs: readonly string[], name: string): string {
  const hash = createHash("sha256").update(JSON.stringify([version, compilerWords, extraFlags, inputs]));
  const path = join(CACHE, hash.digest("hex").slice(0, 20), name);
  mkdirSync(dirname(path), { recursive: true });
  return path;
}

const scratchBeside = (path: string): string => `${path}.${randomUUID()}`;

async function runCompiler(what: string, args: readonly string[]): Promise<void> {
  await promisify(execFile)(compiler, [...compilerWords, "-pthread", ...extraFlags, ...args]).catch((error) => {
    throw new Error(`Cannot build ${what}:\n${(error.stderr || error.message).slice(0, 6000)}`);
  });
}

/** The path of a file that holds `text`. */
export function saveText(name: string, text: string): string {
  const path = cachePath([text], name);
  if (existsSync(path)) return path;
  const scratch = scratchBeside(path);
  writeFileSync(scratch, text);
  renameSync(scratch, path);
  return path;
}

export async function compile(source: string, flags: readonly string[]): Promise<string> {
  // The compiler's list of what the source included last time.
  const included = cachePath([source, ...flags], "included.d");
  const objectPath = (): string => {
    const rule = readFileSync(included, "utf8").replaceAll("\\\n", " ");
    const paths = (rule.match(/(?:\\ |\S)+/g) ?? []).slice(1).map((path) => path.replaceAll("\\ ", " "));
    const texts = paths.map((path) => (existsSync(path) ? readFileSync(path, "utf8") : ""));
    return cachePath([source, ...flags, ...texts], "object.o");
  };
  const known = existsSync(included) && objectPath();
  if (known && existsSync(known)) return known;
  const scratch = scratchBeside(included);
  try {
    await runCompiler(source, [...flags, "-MMD", "-MT", "object", "-MF", `${scratch}.d`, "-c", source, "-o", scratch]);
    renameSync(`${scratch}.d`, included);
  } finally {
    rmSync(`${scratch}.d`, { force: true });
  }
  const object = objectPath();
  renameSync(scratch, object);
  return object;
}

export async function link(name: string, objects: readonly string[], flags: readonly string[]): Promise<string> {
  const path = cachePath([...objects, ...flags], name);
  if (existsSync(path)) return path;
  const scratch = scratchBeside(path);
  await runCompiler(name, [...objects, ...flags, "-o", scratch]);
  renameSync(scratch, path);
  return path;
}
