export type * from "./backend.ts";
export { checkOp } from "./check-op.ts";
export type { Field, FieldOf, Fields, Operation, Sample, Shaped, ValueOf, ValuesOf } from "./fields.ts";
export { FORMAT_NAMES, FORMATS, type Format, type WeightFormat, weightBytes, weightRows } from "./formats.ts";
export * from "./ops.ts";
export { UNPACKABLE } from "./packed-bf16.ts";
export { createReferenceBackend } from "./reference/index.ts";
export { type OperandSource, sampleOps, VARIANTS, type Variant } from "./samples.ts";
export { sizeNames } from "./sizes.ts";
