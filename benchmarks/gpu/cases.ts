// What the GPU benchmark measures.
import type { Op, Weights } from "@k3-engine/kernels";
import { bytesOf, type Operands, type Shape } from "./operands.ts";

export const K3_SIZES = {
  hidden: 7168,
  heads: 96,
  headWidth: 128,
  latent: 512,
  rope: 64,
  experts: 896,
  expertsPerToken: 16,
  expertInput: 3584,
  expertWidth: 3072,
  mixedVectors: 8,
  promptRows: 4096,
  /** Weights rotate through at least this much, which is far more than a GPU's caches hold. */
  rotatedBytes: 2 ** 29,
};

export type Sizes = typeof K3_SIZES;

export interface Case {
  readonly name: string;
  readonly rows: number;
  /** Of one step, where they are what bounds it. */
  readonly bytes?: number;
  readonly multiplies?: number;
  /** Steps of equal cost, to be taken in turn. */
  steps(make: Operands): Op[][];
}

function times<T>(count: number, make: (index: number) => T): T[] {
  return Array.from({ length: Math.ceil(count) }, (_, index) => make(index));
}

/** Counts the bytes read and the bytes written. */
export function copyCase({ rotatedBytes }: Sizes): Case {
  const steps = (make: Operands): Op[][] => {
    const [x, out] = times(2, () => make.tensor(1, rotatedBytes / 4));
    return [[{ kind: "copy", x, out }]];
  };
  return { name: "copy", rows: 1, bytes: 2 * rotatedBytes, steps };
}

function linearCase(shape: Shape, rows: number, { rotatedBytes }: Sizes): Case {
  return {
    name: `${shape.format} ${shape.rows}x${shape.columns}`,
    rows,
    bytes: bytesOf(shape),
    multiplies: rows * shape.rows * shape.columns,
    steps(make: Operands): Op[][] {
      const out = make.tensor(rows, shape.rows);
      const matrices = make.matrices(times(rotatedBytes / bytesOf(shape), () => shape));
      // Products of one input would share its rounding.
      return matrices.map((weights) => [
        { kind: "linear", x: make.tensor(rows, shape.columns), weights, exact: false, out },
      ]);
    },
  };
}

/** As many consecutive expert operations as a token needs in a layer, on `rows` rows each. */
function expertCase(rows: number, { expertsPerToken: count, expertInput, expertWidth, rotatedBytes }: Sizes): Case {
  const wide: Shape = { format: "mxfp4", rows: expertWidth, columns: expertInput };
  const narrow: Shape = { format: "mxfp4", rows: expertInput, columns: expertWidth };
  const bytes = count * 3 * bytesOf(wide);
  return {
    name: `mxfp4, ${count} experts`,
    rows,
    bytes,
    multiplies: count * 3 * rows * expertInput * expertWidth,
    steps(make: Operands): Op[][] {
      const [x, out] = [make.tensor(rows, expertInput), make.tensor(rows * count, expertInput)];
      const common = { kind: "expert", x, out, activation: { gateCap: 4, upCap: 25 }, exact: false } as const;
      const expert = (index: number): Op => {
        // In the checkpoint's order, and as there at an odd multiple of 8.
        const [gate, down, up]: Weights[] = make.matrices([wide, narrow, wide], 8);
        return { ...common, gate, up, down, slots: Uint32Array.from(times(rows, (row) => row * count + index)) };
      };
      return times(rotatedBytes / bytes, () => times(count, expert));
    },
  };
}

/** For the last `rows` of so many positions. */
function attendCase(rows: number, positions: number, { heads, latent, rope }: Sizes): Case {
  return {
    name: `attend, ${positions} positions`,
    rows,
    multiplies: rows * (positions - (rows - 1) / 2) * heads * (2 * latent + rope),
    steps(make: Operands): Op[][] {
      const [q, out] = [make.tensor(rows, heads * (latent + rope)), make.tensor(rows, heads * latent)];
      const keys = make.tensor(positions, latent + rope);
      return [[{ kind: "attend", q, keys, values: { ...keys, columns: latent }, heads, kvHeads: 1, scale: 0.07, out }]];
    },
  };
}

/** The other operations of a layer. */
function otherCases(rows: number, sizes: Sizes): Case[] {
  const { hidden, heads, headWidth, latent, rope, expertsPerToken } = sizes;
  const width = heads * headWidth;
  const headWeights = (make: Operands): Weights =>
    make.matrices([{ format: "int8", rows: 2 * width, columns: latent }])[0];
  const builders: Record<string, (make: Operands) => Op> = {
    deltaRule(make) {
      const [q, k, v, forget, out] = times(5, () => make.tensor(rows, width));
      const gates = { forgetBias: make.tensor(1, width), beta: make.tensor(rows, heads), aLog: make.tensor(1, heads) };
      const state = make.tensor(width, headWidth);
      return { kind: "deltaRule", q, k, v, forget, ...gates, lowerBound: -5, state, commitRows: rows, out };
    },
    absorbKeys(make) {
      const [x, out] = [make.tensor(rows, heads * (headWidth + rope)), make.tensor(rows, heads * (latent + rope))];
      return { kind: "absorbKeys", x, weights: headWeights(make), heads, keyRows: headWidth, out };
    },
    expandValues(make) {
      const [x, out] = [make.tensor(rows, heads * latent), make.tensor(rows, width)];
      return { kind: "expandValues", x, weights: headWeights(make), heads, keyRows: headWidth, out };
    },
    convolve(make) {
      const [x, out] = times(2, () => make.tensor(rows, width));
      return {
        kind: "convolve",
        x,
        taps: make.tensor(width, 4),
        history: make.tensor(3, width),
        commitRows: rows,
        out,
      };
    },
    combine(make) {
      const [slots, out] = [
        make.tensor(rows * expertsPerToken, sizes.expertInput),
        make.tensor(rows, sizes.expertInput),
      ];
      return { kind: "combine", slots, weights: make.tensor(rows, expertsPerToken), out };
    },
    rmsNorm(make) {
      const [x, out] = times(2, () => make.tensor(rows, hidden));
      return { kind: "rmsNorm", x, weight: make.tensor(1, hidden), eps: 1e-5, out };
    },
    mix(make) {
      const [x, out] = [make.tensor(rows, sizes.mixedVectors * hidden), make.tensor(rows, hidden)];
      return { kind: "mix", x, norm: make.tensor(1, hidden), projection: make.tensor(1, hidden), eps: 1e-5, out };
    },
    route(make) {
      const [logits, bias] = [make.tensor(rows, sizes.experts), make.tensor(1, sizes.experts)];
      const [ids, weights] = times(2, () => make.tensor(rows, expertsPerToken));
      return { kind: "route", logits, scoring: "sigmoid", bias, renormalize: true, scale: 1, ids, weights };
    },
  };
  return Object.entries(builders).map(([name, build]) => ({ name, rows, steps: (make) => [[build(make)]] }));
}

export function casesOf(sizes: Sizes): Case[] {
  const { hidden, promptRows } = sizes;
  const into: Shape = { format: "int8", rows: sizes.heads * sizes.headWidth, columns: hidden };
  const back: Shape = { format: "int8", rows: hidden, columns: into.rows };
  const released: Shape = { ...into, format: "bf16" };
  const packed: Shape = { ...into, format: "packedBf16" };
  return [
    expertCase(1, sizes),
    ...[into, back, released, packed].map((shape) => linearCase(shape, 1, sizes)),
    ...[4, 16, 64, promptRows / 8, promptRows].map((rows) => linearCase(into, rows, sizes)),
    ...[released, packed].map((shape) => linearCase(shape, promptRows, sizes)),
    ...[4, 9, 73].map((rows) => expertCase(rows, sizes)),
    ...[1, promptRows].map((rows) => attendCase(rows, promptRows, sizes)),
    ...[1, promptRows / 16].map((rows) => attendCase(rows, 8 * promptRows, sizes)),
    ...[1, promptRows].flatMap((rows) => otherCases(rows, sizes)),
  ];
}
