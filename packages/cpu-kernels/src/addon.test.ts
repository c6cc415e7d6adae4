// The raw addon, without the checks of its TypeScript caller.
import { OPERATIONS } from "@k3-engine/kernels";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import * as bad from "../../../tools/bad-arguments.ts";
import { allSamples, damagedNumbers } from "../../../tools/damaged-ops.ts";
import { fuzzing } from "../../../tools/fuzz.ts";
import { loadAddon } from "./addon.ts";
import { Encoder } from "./encoder.ts";

const { Engine, allocate, release, supportedInstructions } = loadAddon();
const KINDS = Object.keys(OPERATIONS);
/** Zeroes four values of the first operand. */
const ZERO = Float64Array.of(KINDS.indexOf("zero"), 1, 4, 4, 0, 0);
/** Node's own, which stands for another addon's. */
const foreignExternal = new (process.binding("js_stream").JSStream)()._externalStream;

function open(instructions = "portable") {
  let report: (error: string) => void;
  const engine = new Engine(instructions, 2, (_, error) => report?.(error));
  onTestFinished(() => engine.close());
  return { engine, end: () => new Promise((resolve) => (report = resolve)) };
}

test("refuses bad settings, sizes and handles", () => {
  const make = (...args) => new Engine(...args).close();
  const threads = [...bad.NOT_WHOLE, 0, 1025];
  bad.expectRefusals(make, ["portable", 1, () => {}], [...bad.NOT_TEXT, "mmx"], threads, bad.NOT_FUNCTIONS);
  const allocation = bad.expectRefusals(allocate, [16], bad.NOT_WHOLE);
  bad.expectRefusals(release, [allocation], [...bad.NOT_FUNCTIONS, foreignExternal]);
  release(allocation);
  expect(() => open().engine.submit(1, ZERO, [allocation])).toThrow("inside its memory");
});

test("refuses bad batches, and all batches once it is closed", async () => {
  const { engine, end } = open();
  const x = Float32Array.of(1, 2, 3, 4);
  const resizable = [new DataView(bad.resizable(16)), new Float32Array(bad.resizable(16))];
  const operands = [...bad.NOT_VIEWS, foreignExternal, new Uint8Array(16), x.subarray(1), ...resizable];
  const lists = [...bad.NOT_LISTS, [], ...operands.map((operand) => [operand])];
  const words = [...bad.NOT_WORDS, ZERO.subarray(0, 5), Float64Array.of(KINDS.length)];
  bad.expectRefusals(engine.submit.bind(engine), [1, ZERO, [x]], bad.NOT_WHOLE, words, lists);
  expect([await end(), ...x]).toEqual(["", 0, 0, 0, 0]);
  bad.expectRefusals(engine.abort.bind(engine), [7], bad.NOT_WHOLE);
  expect(() => engine.submit.call({}, 1, ZERO, [x])).toThrow(TypeError);

  const detaching = bad.listThat(() => bad.detach(x.buffer), x, new Float32Array(1));
  expect(() => engine.submit(2, ZERO, detaching)).toThrow("inside its memory");
  const closing = bad.listThat(() => engine.close(), new Float32Array(4));
  expect(() => engine.submit(3, ZERO, closing)).toThrow("found a closed one");
});

test.each(supportedInstructions())("%s refuses a damaged operation, or runs it to its end", async (instructions) => {
  const { engine, end } = open(instructions);
  const encoder = new Encoder((view) => view);
  const samples = allSamples((byteLength) => new DataView(new ArrayBuffer(byteLength))).map((op) => {
    const { words, operands } = encoder.encode([op]);
    return { kind: op.kind, words: [...words], operands };
  });
  const ran = new Set();
  const attempt = async ({ words, operands }) => {
    try {
      engine.submit(1, Float64Array.from(words), operands);
    } catch (error) {
      expect(error.message).toMatch(/^Expected .* in an encoded operation/);
      return;
    }
    expect(await end()).toMatch(/^$|^Expected room/);
    ran.add(KINDS[words[0]]);
  };
  await fc.assert(fc.asyncProperty(damagedNumbers(samples), attempt), fuzzing(6000));
  expect(ran).toEqual(new Set(KINDS));
});
