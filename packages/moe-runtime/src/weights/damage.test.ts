import { weightBytes } from "@k3-engine/kernels";
import { expect, test } from "vitest";
import { findDamage } from "./damage.ts";

/** Its values are all 255, and its scales start at an odd address. */
function expertOf(format) {
  const bytes = weightBytes(format, 256, 256);
  const matrix = () => ({
    format,
    values: new Uint8Array(bytes.values).fill(255),
    scales: bytes.scales > 0 ? new Uint8Array(bytes.scales + 1).fill(60).subarray(1) : undefined,
  });
  return { gate: matrix(), up: matrix(), down: matrix() };
}

test.each([
  ["mxfp4", [255], "the scale byte 255"],
  ["mxfp8", [255], "the scale byte 255"],
  ["fp8x32", [255], "the scale byte 255"],
  ["fp8x128", [0, 0, 128, 127], "not finite"],
  ["int8", [0, 0, 192, 127], "not finite"],
])("a bad scale is found in any matrix of %s", async (format, scale, message) => {
  expect(await findDamage(expertOf(format))).toBeUndefined();
  for (const role of ["gate", "up", "down"]) {
    const expert = expertOf(format);
    expert[role].scales.set(scale, expert[role].scales.length - scale.length);
    expect(await findDamage(expert)).toContain(message);
  }
});

test("weights without scales are not searched", async () => {
  expect(await findDamage(expertOf("bf16"))).toBeUndefined();
});
