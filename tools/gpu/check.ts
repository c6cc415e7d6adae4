// Checks a real GPU: the self-test, the conformance suite and whole models. It needs no test framework.
//   tsx tools/gpu/check.ts cuda|metal|cpu [only the cases whose names match this pattern]
import { setTimeout } from "node:timers/promises";
import { createCpuBackend } from "@k3-engine/cpu-kernels";
import { selfTestChecks } from "@k3-engine/gpu-kernels";
import type { Backend } from "@k3-engine/kernels";
import { conformanceCases } from "@k3-engine/kernels/conformance";
import { openGpu } from "../../packages/moe-runtime/src/backends/gpu.ts";
import type { ModelCase } from "./case.ts";
import { allCases } from "./cases.ts";

const CASE_LIMIT_MS = 20_000;

const [kind, pattern = ""] = process.argv.slice(2);
if (kind !== "cuda" && kind !== "metal" && kind !== "cpu") {
  console.error(`Expected cuda, metal or cpu, found ${kind ?? "nothing"}.`);
  process.exit(2);
}
const openBackend = async (): Promise<Backend & { details?: readonly string[] }> =>
  kind === "cpu" ? createCpuBackend() : openGpu(kind);

const selfTest: ModelCase = {
  name: "self-test",
  async run(backend) {
    await using cpu = createCpuBackend({ threads: 1 });
    const failures: string[] = [];
    for (const check of selfTestChecks) {
      const { name, failure } = await check.run(backend, cpu);
      if (failure !== undefined) failures.push(`${name}: ${failure}`);
    }
    if (failures.length > 0) throw new Error(failures.join(" "));
    return `${selfTestChecks.length} checks`;
  },
};
const conformance = conformanceCases.map(
  ({ name, run }): ModelCase => ({ name: `conformance: ${name}`, run: (backend) => run(backend).then(() => "agrees") }),
);
const cases = [selfTest, ...conformance, ...allCases].filter(({ name }) => new RegExp(pattern).test(name));

const secondsSince = (startMs: number): string => `${((performance.now() - startMs) / 1000).toFixed(2)} s`;
let failures = 0;
function fail(what: string, error: unknown): void {
  failures++;
  console.log(
    `FAIL ${what}: ${String(error instanceof Error ? error.message : error)
      .replace(/\s+/g, " ")
      .slice(0, 1000)}`,
  );
}
process.on("unhandledRejection", (error) => fail("outside any case", error));

const startMs = performance.now();
let backend = await openBackend();
console.log([`${backend.name}, opened in ${secondsSince(startMs)}`, ...(backend.details ?? [])].join("\n"));
for (const { name, run } of cases) {
  const caseStartMs = performance.now();
  const timer = new AbortController();
  try {
    const measured = await Promise.race([run(backend), setTimeout(CASE_LIMIT_MS, undefined, { signal: timer.signal })]);
    if (measured === undefined) {
      fail(name, `No end after ${secondsSince(caseStartMs)}.`);
      // Its work still blocks the queue.
      backend = await openBackend();
    } else {
      console.log(`ok   ${name} (${secondsSince(caseStartMs)}): ${measured}`);
    }
  } catch (error) {
    fail(`${name} (${secondsSince(caseStartMs)})`, error);
  } finally {
    timer.abort();
  }
}
console.log(`${cases.length} cases and ${failures} failures on ${backend.name}, in ${secondsSince(startMs)}.`);
process.stdout.write("", () => process.exit(failures > 0 || cases.length === 0 ? 1 : 0));
