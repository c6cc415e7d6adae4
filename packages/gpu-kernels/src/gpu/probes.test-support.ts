// Small kernels for testing the tools that check the real ones.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Program, readProgram } from "./program.ts";

export const PROBE_HEAD = `#include <metal_stdlib>
using namespace metal;
struct ProbeArgs { uint count; float scales[2]; };
`;

/** A kernel of 64 threads that sees `p`, `x`, `out`, `group` and `tid`. */
export function probe(name: string, body: string): string {
  return `[[max_total_threads_per_threadgroup(64)]]
kernel void ${name}(constant ProbeArgs& p [[buffer(0)]], device const float* x [[buffer(1)]], device float* out [[buffer(2)]],
    uint3 group [[threadgroup_position_in_grid]], uint tid [[thread_index_in_threadgroup]]) {
${body}
}
`;
}

export function programOf(files: Record<string, string>): Program {
  const folder = mkdtempSync(join(tmpdir(), "k3-kernels-"));
  try {
    for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
    return readProgram(folder);
  } finally {
    rmSync(folder, { recursive: true });
  }
}
