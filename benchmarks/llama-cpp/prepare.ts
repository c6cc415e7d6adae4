// Makes the synthetic checkpoint and its GGUF, once for each shape.
import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { llamaSource } from "../kernels/programs.ts";

export interface Prepared {
  readonly checkpoint: string;
  readonly gguf: string;
  /** Every file that holds weights. */
  readonly files: readonly string[];
}

export const beside = (path: string): string => fileURLToPath(new URL(path, import.meta.url));

/** Runs a TypeScript file as this process was run. */
export const typescript = (path: string): string[] => [process.execPath, ...process.execArgv, beside(path)];

function execute([command, ...args]: string[], env = process.env): void {
  // Standard output is for the table.
  execFileSync(command, args, { env, stdio: ["ignore", 2, 2] });
}

/** What an interrupted run leaves is never taken for the finished thing. */
function once(path: string, make: (partial: string) => void): string {
  if (existsSync(path)) return path;
  const partial = `${path}.partial`;
  rmSync(partial, { recursive: true, force: true });
  make(partial);
  renameSync(partial, path);
  return path;
}

export function prepare(folder: string, sizes: Record<string, number>, python: string): Prepared {
  const shape = Object.entries(sizes).map(([name, value]) => `${name}=${value}`);
  const home = join(folder, shape.join(",").replaceAll("=", "-"));
  const checkpoint = once(join(home, "checkpoint"), (partial) => {
    const k3 = typescript("../../packages/cli/src/main.ts");
    execute([...k3, "bench", "checkpoint", "--preset", "release", partial, ...shape]);
  });
  const gguf = once(join(home, "model.gguf"), (partial) => {
    const source = llamaSource("conversion", "gguf-py");
    const env = { ...process.env, PYTHONPATH: `${source}:${join(source, "gguf-py")}` };
    execute([python, beside("convert.py"), checkpoint, partial], env);
  });
  const shards = readdirSync(checkpoint).filter((name) => name.endsWith(".safetensors"));
  return { checkpoint, gguf, files: [gguf, ...shards.map((name) => join(checkpoint, name))] };
}
