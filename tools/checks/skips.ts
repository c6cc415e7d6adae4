// Fails a test run in which a test skips itself for want of something that this kind of machine should have.
import { relative } from "node:path";
import type { Reporter, TestModule } from "vitest/node";
import { repository } from "../fixtures.ts";

/** The tests that need each thing, as patterns over `FILE > FULL NAME`. No machine may skip any other. */
const NEEDS = {
  aGpu: /> on this machine's GPU >/,
  anNvidiaGpu: /^packages\/cuda-kernels\/src\/index\.test\.ts > on a GPU >/,
  noNvidiaGpu: /> a missing driver is named$/,
  aMac: /> on this Mac's GPU >/,
  noMac: /> other systems get an error that names Metal$/,
  nvcc: /> nvcc compiles an entry for every kernel$/,
  zig: /^packages\/metal-kernels\/src\/metal\/mach-o\.test\.ts > with zig >/,
  /** Where the processor has it, the same cases run natively. */
  noAvx512: /> avx512, emulated >/,
  /** Recorded by tools/reference from downloads. */
  hubRecordings: /-instruct, against transformers >|jinja\/render\.test\.ts > real templates$/i,
  /** Root, FUSE and loop devices. */
  theDriveRig: /\/rig\.test\.ts > on the rig >|> the ladder adds the fastest drive first$/,
  aLargeDisk: /> a very large download needs --yes$/,
} satisfies Record<string, RegExp>;

type Need = keyof typeof NEEDS;

const ANY_LINUX: readonly Need[] = ["aMac", "zig", "noAvx512", "hubRecordings", "aLargeDisk"];
const NO_GPU: readonly Need[] = ["aGpu", "anNvidiaGpu", "nvcc"];

/** What each kind of machine may lack. All have the test data and the tools that `.ci/run` installs. */
export const MACHINES: Readonly<Record<string, readonly Need[]>> = {
  linux: [...ANY_LINUX, ...NO_GPU],
  "linux-container": [...ANY_LINUX, ...NO_GPU, "theDriveRig"],
  "linux-nvidia": [...ANY_LINUX, "noNvidiaGpu"],
};

export function unexpectedSkips(machine: string, skipped: readonly string[]): string[] {
  const lacks = MACHINES[machine];
  if (!lacks)
    throw new Error(`Expected K3_MACHINE to be one of ${Object.keys(MACHINES).join(", ")}, found ${machine}.`);
  return skipped.filter((name) => !lacks.some((need) => NEEDS[need].test(name)));
}

export function skipReporter(machine: string): Reporter {
  return {
    onTestRunEnd(modules: readonly TestModule[]): void {
      const skipped = modules.flatMap((module) =>
        [...module.children.allTests("skipped")].map(
          ({ fullName }) => `${relative(repository, module.moduleId)} > ${fullName}`,
        ),
      );
      const unexpected = unexpectedSkips(machine, skipped);
      if (unexpected.length === 0) return;
      console.error(
        `A machine of the kind "${machine}" should run these ${unexpected.length} tests, which were skipped.`,
      );
      console.error(`Give it what they need, or list them in tools/checks/skips.ts.\n  ${unexpected.join("\n  ")}`);
      process.exitCode = 1;
    },
  };
}
