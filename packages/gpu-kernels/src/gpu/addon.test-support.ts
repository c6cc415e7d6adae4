// Bad arguments for a raw GPU addon, without the checks of its TypeScript caller. Each host's tests run these.
import fc from "fast-check";
import { expect } from "vitest";
import * as bad from "../../../../tools/bad-arguments.ts";
import { fuzzing } from "../../../../tools/fuzz.ts";
import type { Engine, GpuAddon } from "./addon.ts";
import { readProgram } from "./program.ts";

const [DISPATCH, WRITE, READ] = [0, 1, 2];

export async function expectBadArgumentsRefused(addon: GpuAddon): Promise<void> {
  const { source, kernels } = readProgram();
  const engine = new addon.Engine();
  let report: (error: string) => void;
  const end = (): Promise<string> => new Promise((resolve) => (report = resolve));
  expect(() => engine.allocate(16, false)).toThrow("Expected an open engine");

  const program = { code: Buffer.from(source), kernels };
  const badKernels = [null, { ...kernels[0], name: 1 }, { ...kernels[0], buffers: 31 }, { ...kernels[0], threads: -1 }];
  const programs = [
    ...bad.NOT_FUNCTIONS,
    ...bad.NOT_VIEWS.map((code) => ({ ...program, code })),
    ...[...bad.NOT_LISTS, ...badKernels.map((kernel) => [kernel])].map((list) => ({ ...program, kernels: list })),
  ];
  const good: Parameters<Engine["open"]> = [program, 2 ** 26, (error) => report(error)];
  await bad.expectRefusals(engine.open.bind(engine), good, programs, bad.NOT_WHOLE, bad.NOT_FUNCTIONS);
  try {
    expect(() => engine.open(...good)).toThrow("opened before");
    const zeroWords = kernels.findIndex(({ name }) => name === "zero_words");
    await checkCalls(engine, zeroWords, end);
    await fuzzTransfers(engine, end);
    const closing = bad.listThat(() => engine.close(), new Uint8Array(1));
    expect(() => engine.submit(1, new Float64Array(), closing)).toThrow("found a closed one");
    expect(() => engine.wrap(new DataView(new ArrayBuffer(8)))).toThrow("found a closed one");
  } finally {
    engine.close();
  }
}

async function checkCalls(engine: Engine, zeroWords: number, end: () => Promise<string>): Promise<void> {
  const id = bad.expectRefusals(engine.allocate.bind(engine), [16, false], bad.NOT_WHOLE);
  for (const onHost of [false, true]) expect(() => engine.allocate(2 ** 53 - 1, onHost)).toThrow(/bytes/);
  const notViews = [...bad.NOT_VIEWS, new DataView(bad.resizable(16))];
  const view = new DataView(new ArrayBuffer(16));
  const wrapped = bad.expectRefusals(engine.wrap.bind(engine), [view], notViews);
  bad.expectRefusals(engine.abort.bind(engine), [7], bad.NOT_WHOLE);

  const into = Float32Array.of(1, 2, 3, 4);
  const zero = [DISPATCH, zeroWords, 1, 1, 1, 3, 4, 4, 4, id, 0, 16, 1];
  const words = Float64Array.of(...zero, READ, 0, id, 0, 16, 0);
  const spoilt = [Number.NaN, -1, 0.5, 2 ** 32].flatMap((put) =>
    Array.from(words, (_, place) => words.map((word, at) => (at === place ? put : word))),
  );
  const badWords = [...bad.NOT_WORDS, ...spoilt, words.subarray(0, -1)];
  const lists = [...bad.NOT_LISTS, [], [into.subarray(1)], ...notViews.map((item) => [item])];
  bad.expectRefusals(engine.submit.bind(engine), [1, words, [into]], bad.NOT_WHOLE, badWords, lists);
  bad.expectRefusals(engine.start.bind(engine), [1], bad.NOT_WHOLE);
  expect(() => engine.start(1)).toThrow("submitted and not started");
  expect([await end(), ...into]).toEqual(["", 0, 0, 0, 0]);

  const detaching = bad.listThat(() => bad.detach(into.buffer), into, new Float32Array(1));
  expect(() => engine.submit(2, words, detaching)).toThrow("the same length");
  const read = (buffer: number): void =>
    engine.submit(3, Float64Array.of(READ, 0, buffer, 0, 16, 0), [new Uint8Array(16)]);
  bad.detach(view.buffer);
  expect(() => read(wrapped)).toThrow("transferred");
  bad.expectRefusals(engine.release.bind(engine), [id], bad.NOT_WHOLE);
  expect(() => read(id)).toThrow("none by that id");
}

/** A transfer is accepted exactly if it lies inside its buffer. */
async function fuzzTransfers(engine: Engine, end: () => Promise<string>): Promise<void> {
  const ids = [engine.allocate(64, false), engine.allocate(64, true), engine.wrap(new DataView(new ArrayBuffer(64)))];
  const offsets = fc.oneof(fc.nat(18), fc.constantFrom(2 ** 30, 2 ** 51 - 1));
  const attempt = async (id: number, firstWord: number, values: Uint32Array): Promise<void> => {
    const into = new Uint32Array(values.length);
    const range = [id, firstWord * 4, values.byteLength];
    const submit = (): void =>
      engine.submit(1, Float64Array.of(WRITE, 0, ...range, 1, READ, 1, ...range, 0), [values, into]);
    if (firstWord + values.length > 16) return void expect(submit).toThrow(/^Expected (an offset|a length)/);
    submit();
    engine.start(1);
    expect([await end(), into]).toEqual(["", values]);
  };
  const values = fc.uint32Array({ minLength: 1, maxLength: 17 });
  await fc.assert(fc.asyncProperty(fc.constantFrom(...ids), offsets, values, attempt), fuzzing(200));
}
