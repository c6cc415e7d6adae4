import { expect, test } from "vitest";
import { checkOp, OPERATIONS, sampleOps, sizeNames, VARIANTS, weightBytes, weightRows } from "./index.ts";

const memory = (byteLength: number) => ({ byteLength, free() {} });

test("weightBytes gives the sizes of the release's tensors", () => {
  expect(weightBytes("mxfp4", 3072, 3584)).toEqual({ values: 5_505_024, scales: 344_064 });
  expect(weightBytes("bf16", 163840, 7168)).toEqual({ values: 2_348_810_240, scales: 0 });
  expect(weightBytes("int8", 3, 32)).toEqual({ values: 96, scales: 12 });
  expect(weightBytes("f32", 3, 32)).toEqual({ values: 384, scales: 0 });
  expect(() => weightBytes("q4", 3, 32)).toThrow("found q4");
});

test("the last row may end with its memory, also past 4 GiB", () => {
  const out = { byteOffset: 2 ** 32, rows: 2, columns: 3, stride: 10 };
  checkOp({ kind: "zero", out: { ...out, memory: memory(2 ** 32 + 52) } });
  expect(() => checkOp({ kind: "zero", out: { ...out, memory: memory(2 ** 32 + 51) } })).toThrow(
    'Bad "zero" operation. Expected out to be inside its memory of 4294967347 bytes, found bytes 4294967296 to 4294967348.',
  );
});

test("errors name the operation, the operand and the numbers", () => {
  const x = { memory: memory(100), byteOffset: 0, rows: 2, columns: 3, stride: 3 };
  expect(() => checkOp({ kind: "copy", x, out: { ...x, rows: 1 } })).toThrow("Expected out to be 2 x 3, found 1 x 3.");
  expect(() => checkOp({ kind: "copy", x })).toThrow("Expected out to be a tensor");
  expect(() => checkOp({ kind: "add", x, y: x, out: x })).toThrow("scale to be a finite number, found undefined");
  expect(() => checkOp({ kind: "rmsNorm", x, weight: { ...x, rows: 1, columns: 2 }, eps: 0, out: x })).toThrow(
    "Expected x.columns to be runs * width, where weight makes width 2, found 3.",
  );
  expect(() => checkOp({ kind: "shuffle" })).toThrow("found shuffle");
});

const at = { memory: memory(2 ** 20), byteOffset: 0 };
const source = {
  tensor: (rows, columns) => ({ ...at, rows, columns, stride: columns }),
  weights: (format, rows, columns) => ({ format, rows, columns, values: at, scales: at }),
};

test.each(VARIANTS)("checking the sample of %j finds the sizes that it was made from", (variant) => {
  const { fields, samples } = OPERATIONS[variant.kind];
  const sizes = [...sizeNames(fields).keys()].map((name) => samples[0][name]);
  expect(checkOp(sampleOps(variant, source)[0])).toEqual(sizes);
});

test("weightRows skips values and scales", () => {
  const starts = (format) => {
    const { rows, values, scales } = weightRows(source.weights(format, 9, 64), 3, 2);
    return [rows, values.byteOffset, scales.byteOffset];
  };
  expect(["bf16", "int8", "mxfp4"].map(starts)).toEqual([
    [2, 384, 0],
    [2, 192, 12],
    [2, 96, 6],
  ]);
});
