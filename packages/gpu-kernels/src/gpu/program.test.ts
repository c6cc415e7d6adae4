import { expect, test } from "vitest";
import { PROBE_HEAD, probe, programOf } from "./probes.test-support.ts";

const good = PROBE_HEAD + probe("first", "out[tid] = x[tid]; // the kernel copies [[x]]");

test("describes a kernel", () => {
  expect(programOf({ "a.metal": good }).kernels).toEqual([
    {
      name: "first",
      threads: 64,
      argsType: "ProbeArgs",
      argWords: 3,
      buffers: 2,
      parameters: [
        { name: "x", type: "float", isConst: true },
        { name: "out", type: "float", isConst: false },
      ],
    },
  ]);
});

test("joins the files into one text that holds each header once", () => {
  const { source, files } = programOf({
    "args.h": `#pragma once\n${PROBE_HEAD}`,
    "a.metal": `#include "args.h"\n${probe("first", "")}`,
    "b.metal": `#include "args.h"\n${probe("second", "")}`,
  });
  expect(source.match(/#include.*/g)).toEqual(["#include <metal_stdlib>"]);
  expect(source.match(/struct ProbeArgs|void \w+/g)).toEqual(["struct ProbeArgs", "void first", "void second"]);
  expect(source).toMatch(/#define SHARED threadgroup\n.*\n#pragma METAL fp contract\(off\)/);
  expect(files[1].source).toContain("struct ProbeArgs");
});

test.each([
  ["a repeated buffer index", "buffer(2)", "buffer(1)", /Expected device T\* name \[\[buffer\(2\)\]\]/],
  ["a misspelt buffer attribute", "buffer(0)", "bufer(0)", /found constant ProbeArgs& p \[\[bufer/],
  ["a misspelt position", "position_in_grid", "positon_in_grid", /found uint3 group \[\[threadgroup_positon/],
  ["a misspelt size attribute", "max_total_threads", "max_threads", /found \[\[max_threads/],
  ["a position of the wrong width", "uint3 group", "uint group", /Expected uint3 name/],
  ["no size", "[[max_total_threads_per_threadgroup(64)]]", "", /found kernel void first/],
  ["part of a SIMD-group", "(64)", "(48)", /multiple of 32 threads, at most 512, found 48/],
  ["too many threads", "(64)", "(1024)", /found 1024/],
  ["a pointer with no address space", "device float* out", "float* out", /found float\* out/],
  ["a field wider than a word", "uint count", "ulong count", /found ulong count/],
  ["a vector field", "float scales[2]", "float2 scales", /found float2 scales/],
  ["an array of named size", "scales[2]", "scales[N]", /found float scales\[N\]/],
  ["arguments over 4 KiB", "scales[2]", "scales[2][512]", /1 to 1024 words in ProbeArgs, found 1025/],
  ["a missing struct", "struct ProbeArgs", "struct Other", /a plain struct ProbeArgs/],
  ["a system header", "<metal_stdlib>", "<cmath>", /a.metal:1: .* found #include <cmath>/],
])("refuses %s", (_, from, to, message) => {
  expect(() => programOf({ "a.metal": good.replace(from, to) })).toThrow(message);
});

test("refuses two kernels of one name", () => {
  expect(() => programOf({ "a.metal": good, "b.metal": good })).toThrow(/one kernel named first/);
});
