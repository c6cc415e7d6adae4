export type { Description, Engine, GpuAddon, KernelShape } from "./gpu/addon.ts";
export { type GpuBackend, type GpuOptions, openGpuBackend } from "./gpu/backend.ts";
export { type Kernel, type Program, readProgram } from "./gpu/program.ts";
export { type SelfTestCheck, type SelfTestResult, selfTestChecks } from "./self-test/checks.ts";
