export type * from "./backend.ts";
export { checkOp } from "./check-op.ts";
export type * from "./ops.ts";
export { createReferenceBackend } from "./reference/index.ts";
export { weightBytes } from "./weight-bytes.ts";
