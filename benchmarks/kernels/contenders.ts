// k3 and ggml behind one interface. Each holds many copies of one matrix, so that none is in a cache when it is used.
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import type { Backend, Memory, Op, Tensor, Weights } from "@k3-engine/kernels";
import { type Operands, SAMPLE_STEP } from "./operands.ts";
import type { Programs } from "./programs.ts";

export interface Contender {
  readonly name: string;
  /** The seconds that `rows` rows take through `count` copies of the weights, from copy `first` on. */
  time(rows: number, first: number, count: number): Promise<number>;
  /** Samples of the last product. */
  sample(rows: number): Promise<number[]>;
  close(): void;
}

function matrix(memory: Memory, rows: number, columns: number): Tensor {
  return { memory, byteOffset: 0, rows, columns, stride: columns };
}

export async function k3Contender(backend: Backend, operands: Operands, copies: number): Promise<Contender> {
  const { format, outputs, columns, values, scales } = operands;
  const uploads: Op[] = [];
  const memories: Memory[] = [];
  /** Lays the arrays end to end in new memory. */
  const upload = (...arrays: ArrayBufferView[]): Memory => {
    const memory = backend.allocate(arrays.reduce((sum, array) => sum + array.byteLength, 0));
    let byteOffset = 0;
    for (const { buffer, byteLength } of arrays.filter((array) => array.byteLength > 0)) {
      const out = { ...matrix(memory, 1, byteLength / 4), byteOffset };
      uploads.push({ kind: "write", values: new Float32Array(buffer), out });
      byteOffset += byteLength;
    }
    memories.push(memory);
    return memory;
  };
  const weights = Array.from({ length: copies }, (): Weights => {
    const memory = upload(values, scales);
    const scalesAt = scales.length > 0 ? { memory, byteOffset: values.length } : undefined;
    return { format, rows: outputs, columns, values: { memory, byteOffset: 0 }, scales: scalesAt };
  });
  const x = upload(operands.x);
  const out = upload(new Float32Array((operands.x.length / columns) * outputs));
  await backend.run(uploads);

  return {
    name: "k3",
    async time(rows, first, count) {
      const shared = { x: matrix(x, rows, columns), out: matrix(out, rows, outputs), exact: false };
      const ops = Array.from({ length: count }, (_, i): Op => {
        return { kind: "linear", weights: weights[(first + i) % copies], ...shared };
      });
      const startMs = performance.now();
      await backend.run(ops);
      return (performance.now() - startMs) / 1000;
    },
    async sample(rows) {
      const into = new Float32Array(rows * outputs);
      await backend.run([{ kind: "read", x: matrix(out, rows, outputs), into }]);
      return [...into.filter((_, i) => i % SAMPLE_STEP === 0)];
    },
    close() {
      for (const memory of memories) memory.free();
    },
  };
}

export function ggmlContender(
  { ggml: program, libraries }: Programs,
  layout: "plain" | "repacked",
  threads: number,
  operands: Operands,
  copies: number,
): Contender {
  const { format, outputs, columns, values, scales, x } = operands;
  const args = [libraries, threads, format, layout, outputs, columns, copies, x.length / columns];
  // The tunable puts ggml's weights on huge pages, which it does not ask for itself.
  const env = { ...process.env, GLIBC_TUNABLES: "glibc.malloc.hugetlb=1" };
  const child = spawn(program, args.map(String), { env, stdio: ["pipe", "pipe", "inherit"] });
  // If the program dies, `ask` reports it.
  child.stdin.on("error", () => {});
  for (const bytes of [values, scales, new Uint8Array(x.buffer)]) child.stdin.write(bytes);
  const replies = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  const ask = async (command: string): Promise<number[]> => {
    child.stdin.write(`${command}\n`);
    const reply = await replies.next();
    if (reply.done) throw new Error(`Expected ggml to answer "${command}", but it exited.`);
    return reply.value.trim().split(" ").map(Number);
  };
  return {
    name: `ggml ${layout}`,
    time: async (rows, first, count) => (await ask(`time ${rows} ${first} ${count}`))[0],
    sample: (rows) => ask(`sample ${rows} ${SAMPLE_STEP}`),
    close: () => void child.stdin.end(),
  };
}
