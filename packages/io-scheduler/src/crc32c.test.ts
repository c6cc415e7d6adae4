import { execFileSync, spawnSync } from "node:child_process";
import { createCipheriv } from "node:crypto";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { scratchFolder } from "../../../tools/test-data.ts";
import { crc32c, crc32cCombine } from "./crc32c.ts";

const content = createCipheriv("aes-128-ctr", Buffer.alloc(16), Buffer.alloc(16)).update(Buffer.alloc(17_547_264));

const TABLE = Int32Array.from({ length: 256 }, (_, value) => {
  for (let bit = 0; bit < 8; bit++) value = (value >>> 1) ^ (value & 1 ? 0x82f63b78 : 0);
  return value;
});
const crc32cByTable = (bytes) => ~bytes.reduce((state, byte) => (state >>> 8) ^ TABLE[(state ^ byte) & 0xff], ~0) >>> 0;

test.each([crc32c, crc32cByTable])("gives the check values of RFC 3720 (%#)", (checksum) => {
  expect(checksum(new Uint8Array(0))).toBe(0);
  expect(checksum(Buffer.from("123456789"))).toBe(0xe3069283);
  expect(checksum(new Uint8Array(32))).toBe(0x8a9136aa);
  expect(checksum(new Uint8Array(32).fill(0xff))).toBe(0x62a8ab43);
  expect(checksum(Uint8Array.from({ length: 32 }, (_, i) => i))).toBe(0x46dd794e);
});

test("the addon and the table agree at any length and alignment", () => {
  const lengths = fc.oneof(fc.nat(40), fc.integer({ min: 8150, max: 8250 }), fc.nat(200_000));
  const agree = (start, length) => {
    const bytes = content.subarray(start, start + length);
    return crc32c(bytes) === crc32cByTable(bytes);
  };
  fc.assert(fc.property(fc.nat(16), lengths, agree), { seed: 1, numRuns: 400 });
  expect(agree(0, content.length)).toBe(true);
  expect(() => crc32c("text")).toThrow("Expected a Uint8Array");
});

test("the checksums of two pieces combine into that of the whole", () => {
  const whole = crc32c(content);
  for (const cut of [0, 1, 4096, 1_000_003, content.length - 2 ** 24, content.length - 1, content.length]) {
    const [a, b] = [content.subarray(0, cut), content.subarray(cut)];
    expect(crc32cCombine(crc32c(a), crc32c(b), b.length)).toBe(whole);
  }
  // Past 32 bits, one long shift must equal two shorter ones.
  const half = 2 ** 31 + 2 ** 40 + 77;
  expect(crc32cCombine(whole, 0, 2 * half)).toBe(crc32cCombine(crc32cCombine(whole, 0, half), 0, half));
});

describe.each([
  ["aarch64", "cortex-a53", "instruction"],
  ["x86_64", "Nehalem", "instruction"],
  ["x86_64", "core2duo", "table"],
])("under qemu as %s %s", (arch, cpu, path) => {
  const [compiler, qemu] = [`${arch}-linux-gnu-g++`, `qemu-${arch}`];
  test.skipIf([compiler, qemu].some((tool) => spawnSync(tool, ["--version"]).status !== 0))(`uses the ${path}`, () => {
    const program = join(scratchFolder(), "crc");
    const cwd = fileURLToPath(new URL("../native", import.meta.url));
    execFileSync(compiler, ["-std=c++17", "-O3", "-static", "crc32c.test.cc", "-o", program], { cwd });
    const output = execFileSync(qemu, ["-cpu", cpu, program], { encoding: "utf8" });
    expect(output).toBe(`${path} e3069283 0 mismatches\n`);
  });
});
