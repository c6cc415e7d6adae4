export type { GpuAddon } from "./addon.ts";
export { type GpuBackend, openGpuBackend } from "./backend.ts";
export { readProgram } from "./program.ts";
export { type SelfTestResult, selfTestChecks } from "./self-test.ts";
