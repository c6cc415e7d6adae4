// Compiles the kernels into build/kernels.fatbin: compile.ts [--arch 90] [--out FOLDER]
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { readProgram } from "../../gpu-kernels/src/gpu/program.ts";
import { compileKernels, knownArchitectures } from "./nvcc.ts";

const { values } = parseArgs({ options: { arch: { type: "string" }, out: { type: "string" } } });
const nvcc = process.env.NVCC || "nvcc";
// Whoever did not ask for CUDA still gets every other backend, whatever nvcc the machine has.
const isRequired = Boolean(process.env.NVCC || values.arch);

try {
  const known = knownArchitectures(nvcc);
  if (!known?.length) throw new Error(`Expected ${nvcc} from CUDA 12 or later, found none. Install it, or set NVCC.`);
  compileKernels(readProgram(), {
    nvcc,
    folder: values.out ?? fileURLToPath(new URL("../build", import.meta.url)),
    architectures: values.arch ? [values.arch] : known,
    withPtx: !values.arch,
  });
} catch (error) {
  console.error(`The CUDA kernels were not compiled. ${(error as Error).message}`);
  if (isRequired) process.exitCode = 1;
}
