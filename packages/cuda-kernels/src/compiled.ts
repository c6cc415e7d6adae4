// The compiled kernels, and the record of what they were compiled from.
import { createHash } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";

export const FATBIN = "kernels.fatbin";
export const RECORD = "kernels.json";

export interface CompileRecord {
  readonly version: 1;
  /** Of the MSL text. */
  readonly sourceHash: string;
  /** Of all that went into nvcc. */
  readonly inputHash: string;
}

const ADVICE = "Put the CUDA toolkit's nvcc on PATH, or set NVCC. Then run pnpm build, or install from git again.";

export function hashOf(text: string): string {
  return createHash("sha256").update(text).digest("hex");
}

export function readRecord(folder: string): CompileRecord | undefined {
  if (!existsSync(join(folder, FATBIN))) return undefined;
  try {
    const record: CompileRecord = JSON.parse(readFileSync(join(folder, RECORD), "utf8"));
    return record.version === 1 ? record : undefined;
  } catch {
    return undefined;
  }
}

/** Kernels of another `source` would take their arguments for something else, so they are refused. */
export function readCompiled(folder: string, source: string): Uint8Array {
  const record = readRecord(folder);
  if (!record) throw new Error(`Expected compiled CUDA kernels in ${folder}, found none. ${ADVICE}`);
  if (record.sourceHash !== hashOf(source)) {
    throw new Error(`Expected CUDA kernels compiled from the present sources in ${folder}, found others. ${ADVICE}`);
  }
  return readFileSync(join(folder, FATBIN));
}
