// Turns the Metal kernels into CUDA source, and runs nvcc on it.
import { spawnSync } from "node:child_process";
import { mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Kernel, kernelsFolder, type Program } from "../../gpu-kernels/src/gpu/program.ts";
import { type CompileRecord, FATBIN, hashOf, RECORD, readRecord } from "../src/compiled.ts";

const RELEASED_ARCHITECTURES = ["80", "86", "89", "90", "120"];
const STAND_INS = join(kernelsFolder(), "stand-ins");

/**
 * Threadgroups that must fit a multiprocessor at once. It keeps these kernels to the 128 registers that an Apple GPU
 * has, and those that wait for memory to fewer.
 */
const RESIDENT_GROUPS: Record<string, number> = {
  linear_one: 6,
  expert_one: 6,
  mxfp4_one: 8,
  linear_two: 4,
  expert_two: 4,
  linear_tile: 2,
  expert_tile: 2,
  delta_rule: 8,
  int8_wide: 2,
  mxfp4_tile: 4,
  attend_scores_large: 2,
  attend_values_large: 2,
  choose_ranks: 3,
};

/** The host lets a kernel start while the one before it runs, so it first waits for that one's end. */
function wrapperOf({ name, threads, argsType, parameters }: Kernel): string {
  const declared = parameters.map(({ type }, index) => `, ${type}* k3_${index}`).join("");
  const passed = parameters.map((_, index) => `k3_${index}, `).join("");
  const bounds = name in RESIDENT_GROUPS ? `${threads}, ${RESIDENT_GROUPS[name]}` : threads;
  return `
extern "C" __global__ void __launch_bounds__(${bounds}) k3_${name}(const __grid_constant__ ${argsType} k3_args${declared}) {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;" ::: "memory");
#endif
  ${name}(k3_args, ${passed}{blockIdx.x, blockIdx.y, blockIdx.z}, threadIdx.x);
}
`;
}

/** The released architectures that this nvcc knows, or undefined if it does not run. */
export function knownArchitectures(nvcc: string): string[] | undefined {
  const { status, stdout } = spawnSync(nvcc, ["--list-gpu-code"], { encoding: "utf8" });
  if (status !== 0) return undefined;
  return RELEASED_ARCHITECTURES.filter((architecture) => stdout.split(/\s+/).includes(`sm_${architecture}`));
}

export interface CompileOptions {
  readonly nvcc: string;
  readonly folder: string;
  /** Compute capabilities, such as `90`. */
  readonly architectures: readonly string[];
  /** Adds code that the driver can compile for any GPU from the first architecture on. */
  readonly withPtx: boolean;
}

/** Does nothing if `folder` already holds the result. */
export function compileKernels(program: Program, { nvcc, folder, architectures, withPtx }: CompileOptions): void {
  const source = `${program.source}\n#line 1 "wrappers"${program.kernels.map(wrapperOf).join("")}`;
  const flags = [
    ...["-fatbin", "-std=c++17", "--threads=0"],
    // A multiply-add that is fused in one kernel and not in its twin would make a row depend on its neighbours.
    "-fmad=false",
    ...architectures.map((number) => `-gencode=arch=compute_${number},code=sm_${number}`),
    ...(withPtx ? [`-gencode=arch=compute_${architectures[0]},code=compute_${architectures[0]}`] : []),
  ];
  const headers = ["cuda/metal_stdlib", "vectors.h"].map((name) => readFileSync(join(STAND_INS, name), "utf8"));
  const inputHash = hashOf(JSON.stringify([source, headers, flags]));
  if (readRecord(folder)?.inputHash === inputHash) return;

  mkdirSync(folder, { recursive: true });
  const [input, output] = [join(folder, "kernels.cu"), join(folder, `${FATBIN}.new`)];
  writeFileSync(input, source);
  const args = [...flags, "-I", join(STAND_INS, "cuda"), input, "-o", output];
  const { status, stderr, error } = spawnSync(nvcc, args, { encoding: "utf8", maxBuffer: 2 ** 28 });
  if (status !== 0) throw new Error(`${nvcc} could not compile the kernels.\n${error?.message ?? stderr}`);

  // An interrupted build must not leave one source's record beside another's kernels.
  rmSync(join(folder, RECORD), { force: true });
  renameSync(output, join(folder, FATBIN));
  const record: CompileRecord = { version: 1, sourceHash: hashOf(program.source), inputHash };
  writeFileSync(join(folder, RECORD), `${JSON.stringify(record)}\n`);
}
