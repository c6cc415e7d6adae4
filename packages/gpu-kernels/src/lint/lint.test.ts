import { describe, expect, test } from "vitest";
import { PROBE_HEAD, probe, programOf } from "../gpu/probes.test-support.ts";
import { readProgram } from "../gpu/program.ts";
import { faultsByClang, faultsInText, hasClang } from "./lint.test-support.ts";

const planted = (body, above = "") => programOf({ "a.metal": `${PROBE_HEAD}${above}\n${probe("a", body)}` }).source;

describe("the patterns", () => {
  test("find nothing in the kernels", () => {
    expect(faultsInText(readProgram().source)).toEqual([]);
  });

  test.each([
    ["goto end; end: out[0] = 0.0f;", /a.metal:8: Metal has no goto/],
    ["long long big = 0;", /long long/],
    ["ulong big = 1ull << 40;", /long long/],
    ["auto twice = [&](float v) { return v + v; };", /lambdas/],
    ["using namespace precise; out[0] = tanh(x[0]);", /precise::tanh/],
    ["uint fragment = 0;", /reserves/],
    ["__local float tile[4];", /stand-in/],
    ["threadgroup float tile[4];", /as SHARED/],
  ])("catch %s", (body, message) => {
    expect(faultsInText(planted(body)).join("\n")).toMatch(message);
  });
});

describe.skipIf(!hasClang)("clang", () => {
  test("finds nothing in the kernels", () => {
    expect(faultsByClang(readProgram().source)).toEqual([]);
  });

  test("allows each kernel its own 32 KiB", () => {
    const full = "SHARED float4 tile[1024];\nSHARED uint more[4096];";
    expect(faultsByClang(planted(full, probe("b", full)))).toEqual([]);
  });

  test.each([
    ["a pointer across address spaces", "thread const float* y = x;", "", /changes address space|cannot initialize/],
    ["a cast across address spaces", "out[0] = *(threadgroup float*)out;", "", /mismatching address spaces/],
    ["a store to constant memory", "p.count = 0;", "", /read-only|cannot assign/],
    ["a pointer with no address space", "float y = 0.0f; float* z = &y;", "", /^z .*needs an address space/],
    ["a reference with no address space", "", "inline void f(float& y) { y = 0.0f; }", /^y .*needs an address space/m],
    ["a field with no address space", "", "struct Row { float* at; };", /^at .*needs an address space/],
    ["a cast with no address space", "*(uint*)out = 0;", "", /^a cast .*needs an address space/],
    ["a result with no address space", "", "inline float* f(device float* y) { return y; }", /^f .*address space/],
    ["a method", "", "struct Row { uint n; uint get() { return n; } };", /^get: a method/],
    ["a double", "double y = x[0];", "", /double/],
    ["a literal without f", "out[0] = 0.5;", "", /double precision/],
    ["a constant outside constant memory", "", "constexpr uint WIDTH = 32;", /constant address space/],
    ["a static local", "static float y;", "", /static/],
    ["threadgroup memory outside a kernel", "", "inline void f() { SHARED float t[4]; }", /non-kernel/],
    ["threadgroup memory with a value", "SHARED float y = 1.0f;", "", /initializer/],
    ["too much threadgroup memory", "SHARED float4 t[2 * 1024];\nSHARED uchar u[1];", "", /over 32 KiB/],
    ["a variable named half", "uint half = 1;", "", /a.metal:8/],
    ["C's mathematics", "out[0] = expf(x[0]);", "", /expf/],
    ["C++'s library", "out[0] = std::min(x[0], x[1]);", "", /std/],
    ["min of mixed types", "out[0] = min(tid, 4);", "", /ambiguous/],
    ["as_type between sizes", "out[0] = as_type<float>(ushort(1));", "", /one size/],
    ["an array of variable length", "float y[p.count];", "", /not a constant expression/],
    ["a function pointer", "", "void (*pointer)();", /pointers to functions/],
    ["recursion", "", "inline uint f(uint n) { return n ? f(n - 1) : 0; }", /^f: Metal has no recursion/],
    ["a function that Metal's library has", "", "inline float sign(float y) { return y; }", /^sign: Metal's library/],
    ["a type that Metal's library has", "", "struct matrix { uint rows; };", /^matrix: Metal's library/],
  ])("catches %s", (_, body, above, message) => {
    expect(faultsByClang(planted(body, above)).join("\n")).toMatch(message);
  });
});
