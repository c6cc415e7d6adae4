// The operations of a backend. Their types, `checkOp`, the CPU's encoding and C++ structs, fuzzing and the GPU's
// self-test all derive from this table; fields.ts says how to read it.
//
// Below, `*` is elementwise, σ is the sigmoid, and "per row" means per token. An output overlaps no input, except where
// an operation says "in place": there `out` may be exactly an input.
import { ATTENTION_OPERATIONS } from "./attention-ops.ts";
import {
  array,
  choice,
  flag,
  group,
  indices,
  input,
  number,
  type Operation,
  optional,
  orElse,
  output,
  size,
  type ValuesOf,
  weights,
} from "./fields.ts";
import { FORMAT_NAMES, FORMATS } from "./formats.ts";

const UNSCALED = FORMAT_NAMES.filter((format) => !FORMATS[format].scales);
const OF_EXPERTS = FORMAT_NAMES.filter((format) => format !== "packedBf16");
const WHOLE_BYTES = FORMAT_NAMES.filter((format) => FORMATS[format].bits >= 8);

/**
 * cap(gate, gateCap) * σ(gate) * cap(up, upCap), where cap(x, c) = c * tanh(x / c) and a cap of 0 leaves x alone.
 * With both caps this is K3's SiTU; with neither it is SwiGLU. Before that, a `limit` other than 0 holds the gate
 * below it and `up` within ±limit.
 */
const activation = group({ gateCap: number(0), upCap: number(0), limit: orElse(number(0), 0) });
const SITU = { gateCap: 4, upCap: 6 };
const CLAMPED = { gateCap: 0, upCap: 0, limit: 0.5 };

export const OPERATIONS = {
  /** Host to backend. `values` stays unchanged until the operation ends. */
  write: {
    fields: { out: output("rows", "columns"), values: array("rows", "columns") },
    samples: [{ rows: 3, columns: 70 }],
  },
  /** Backend to host. */
  read: {
    fields: { x: input("rows", "columns"), into: array("rows", "columns") },
    samples: [{ rows: 3, columns: 70 }],
  },
  /** out = x, bit for bit, so it also moves data that is not float32. */
  copy: {
    fields: { x: input("rows", "columns"), out: output("rows", "columns") },
    samples: [{ rows: 3, columns: 70 }],
  },
  /** out = 0. */
  zero: {
    fields: { out: output("rows", "columns") },
    samples: [{ rows: 3, columns: 70 }],
  },
  /** out = x + scale * y, in place. */
  add: {
    fields: {
      x: input("rows", "columns"),
      y: input("rows", "columns"),
      scale: number(),
      out: output("rows", "columns"),
    },
    samples: [{ rows: 3, columns: 70, scale: 0.3 }],
  },
  /** out = x + bias[id], in place. Without `ids` each row's id is 0. An id that names no row of `bias` adds nothing. */
  addBias: {
    fields: {
      x: input("rows", "columns"),
      bias: input("count", "columns"),
      ids: optional("rows", "1"),
      out: output("rows", "columns"),
    },
    samples: [{ rows: 3, columns: 70, count: 2 }, { ids: undefined }],
  },
  /** out = x * Φ(x), in place, with the normal distribution's Φ or with (1 + tanh(sqrt(2 / π) * (x + 0.044715x³))) / 2. */
  gelu: {
    fields: { x: input("rows", "columns"), curve: choice("erf", "tanh"), out: output("rows", "columns") },
    samples: [{ rows: 3, columns: 70, curve: "erf" }, { curve: "tanh" }],
  },
  /** out = x * σ(gate), in place. */
  sigmoidGate: {
    fields: { x: input("rows", "columns"), gate: input("rows", "columns"), out: output("rows", "columns") },
    samples: [{ rows: 3, columns: 70 }],
  },
  /** out = activation(gate, up), in place. */
  glu: {
    fields: {
      gate: input("rows", "columns"),
      up: input("rows", "columns"),
      activation,
      out: output("rows", "columns"),
    },
    samples: [
      { rows: 3, columns: 70, activation: SITU },
      { activation: { gateCap: 0, upCap: 0 } },
      { activation: CLAMPED },
    ],
  },
  /** out = weight * x / sqrt(mean(x²) + eps), in place, over each run of `weight.columns` columns: a row, or a head. */
  rmsNorm: {
    fields: {
      weight: input("1", "width"),
      x: input("rows", "runs * width"),
      eps: number(0),
      out: output("rows", "runs * width"),
    },
    samples: [{ rows: 2, runs: 2, width: 64, eps: 1e-5 }],
  },
  /** As `rmsNorm` of x - mean(x), plus `bias`. */
  layerNorm: {
    fields: {
      weight: input("1", "width"),
      bias: optional("1", "width"),
      x: input("rows", "runs * width"),
      eps: number(0),
      out: output("rows", "runs * width"),
    },
    samples: [{ rows: 2, runs: 2, width: 200, eps: 1e-5 }, { bias: undefined }],
  },
  /**
   * RoPE, in place, over d = `table.columns` columns of each head. The channels `before` and `after` them stay as they
   * are. A row of `table` has d / 2 cosines and then d / 2 sines. Pair i is (a, b) = (x[i], x[d / 2 + i]), or
   * (x[2i], x[2i + 1]) if `adjacent`. It becomes (a cos - b sin, b cos + a sin).
   */
  rotate: {
    fields: {
      table: input("rows", "2 * pairs"),
      adjacent: orElse(flag, false),
      before: orElse(size(0), 0),
      after: orElse(size(0), 0),
      x: input("rows", "heads * (before + pairs + pairs + after)"),
      out: output("rows", "heads * (before + pairs + pairs + after)"),
    },
    samples: [
      { rows: 3, heads: 3, pairs: 16, before: 0, after: 0 },
      { adjacent: true, before: 5, after: 2 },
    ],
  },
  /**
   * The weights of a hyper-connection between n = `streams` residual streams, which lie side by side in `x`.
   * m = logits / sqrt(mean(x²) + normEps) has parts of n, n and n × n values, each times its `scale`, plus `base`.
   * out = [σ(m₀) + eps ; 2σ(m₁) ; C]. C is the softmax of each row of m₂, plus eps. Its columns are then divided by
   * (their sum + eps), and after that its rows and its columns, `iterations` - 1 times.
   */
  weighStreams: {
    fields: {
      streams: size(1, "16"),
      x: input("rows", "streams * width"),
      logits: input("rows", "streams * (streams + 2)"),
      scale: input("1", "3"),
      base: input("1", "streams * (streams + 2)"),
      normEps: number(0),
      eps: number(0),
      iterations: size(1, "1024"),
      out: output("rows", "streams * (streams + 2)"),
    },
    samples: [{ streams: 4, rows: 2, width: 160, normEps: 1e-5, eps: 1e-6, iterations: 3 }],
  },
  /** Stream j of `x` becomes post[j] * y + Σ_i C[i][j] * stream i, where `weights` is from `weighStreams`. */
  mixStreams: {
    fields: {
      streams: size(1, "16"),
      y: input("rows", "width"),
      weights: input("rows", "streams * (streams + 2)"),
      x: output("rows", "streams * width"),
    },
    samples: [{ streams: 4, rows: 2, width: 70 }],
  },
  /**
   * Adds σ(sign(d) * sqrt(max(|d|, 1e-6))) * value to each stream of `x`. With that stream's key and rows of weights,
   * d = rmsNorm(stream, qWeight, eps) · rmsNorm(key, kWeight, eps) / sqrt(width).
   */
  gateStreams: {
    fields: {
      qWeight: input("streams", "width"),
      kWeight: input("streams", "width"),
      value: input("rows", "width"),
      keys: input("rows", "streams * width"),
      eps: number(0),
      x: output("rows", "streams * width"),
    },
    samples: [{ streams: 4, rows: 2, width: 300, eps: 1e-5 }],
  },
  /**
   * Attention residuals. A row of `x` holds vectors v_i of `out.columns` each, and
   * out = Σ softmax(s)_i * v_i, with s_i = projection · rmsNorm(v_i, norm, eps).
   */
  mix: {
    fields: {
      out: output("rows", "width"),
      x: input("rows", "vectors * width"),
      norm: input("1", "width"),
      projection: input("1", "width"),
      eps: number(0),
    },
    samples: [
      // Scores grow with the width. A large eps keeps them where every vector counts.
      { rows: 2, vectors: 3, width: 96, eps: 30 },
    ],
  },
  /**
   * From floats to `int8`. Per row, in float32: scale = max|w| / 127, and value = w / scale rounded to the
   * nearest integer, ties to even. A row of zeros gets scale 0. Every backend writes the same bytes.
   */
  quantize: {
    fields: { weights: weights("rows", "columns", UNSCALED), out: weights("rows", "columns", ["int8"], true) },
    samples: [{ rows: 12, columns: 96 }],
  },
  /**
   * From `bf16` to `packedBf16`. Every backend writes the same bytes. A row with too many outliers is marked so in the
   * first word of its list, and must not be multiplied.
   */
  pack: {
    fields: { weights: weights("rows", "columns", ["bf16"]), out: weights("rows", "columns", ["packedBf16"], true) },
    samples: [{ rows: 6, columns: 544 }],
  },
  /**
   * out = weights · x, per row. The arithmetic is float32, except that without `exact` a backend may first round `x`
   * as the format's `inputRounding` says.
   */
  linear: {
    fields: {
      weights: weights("outputs", "columns"),
      x: input("rows", "columns"),
      exact: flag,
      out: output("rows", "outputs"),
    },
    samples: [{ rows: 3, outputs: 19, columns: 96 }],
  },
  /**
   * Chooses `ids.columns` experts per row: those with the largest score + bias, best first, the lower id on a tie.
   * Ids are whole numbers stored as floats, distinct and in range even if the logits are NaN.
   * weight = scale * score, divided by (the sum of the chosen scores + 1e-20) if `renormalize`.
   */
  route: {
    fields: {
      ids: output("rows", "chosen"),
      weights: output("rows", "chosen"),
      logits: input("rows", "chosen + others"),
      bias: optional("1", "chosen + others"),
      scoring: choice("sigmoid", "softmax", "sqrtsoftplus"),
      renormalize: flag,
      scale: number(),
    },
    samples: [
      { rows: 2, chosen: 4, others: 296, scoring: "sigmoid", renormalize: true, scale: 2 },
      { scoring: "softmax", renormalize: false, bias: undefined },
      { scoring: "sqrtsoftplus" },
    ],
  },
  /**
   * One expert on all its rows. `out` has k slots for each row of `x`, and for each listed slot
   * out[slot] = down · activation(gate · z, up · z), with z = x[floor(slot / k)]. Other slots are left alone.
   * `exact` is as for `linear`.
   */
  expert: {
    fields: {
      gate: weights("inner", "columns", OF_EXPERTS),
      up: weights("inner", "columns", OF_EXPERTS),
      down: weights("outputs", "inner", OF_EXPERTS),
      x: input("rows", "columns"),
      out: output("rows * k", "outputs"),
      slots: indices("rows * k"),
      activation,
      exact: flag,
    },
    samples: [{ rows: 3, k: 2, columns: 96, inner: 64, outputs: 96, activation: SITU }, { activation: CLAMPED }],
  },
  /**
   * As `expert`, but with gpt-oss's hidden values. The even elements of gateUp · z + bias are the gate, and the odd
   * ones are up. With g = min(gate, limit) and u = up within ±limit, out[slot] = down · ((u + 1) * g * σ(alpha * g)).
   * A limit of 0 is none.
   */
  biasedExpert: {
    fields: {
      down: weights("outputs", "inner", ["mxfp4"]),
      gateUp: weights("2 * inner", "columns", ["mxfp4"]),
      bias: input("1", "2 * inner"),
      x: input("rows", "columns"),
      out: output("rows * k", "outputs"),
      slots: indices("rows * k"),
      limit: number(0),
      alpha: number(),
      exact: flag,
    },
    samples: [{ rows: 3, k: 2, columns: 96, inner: 64, outputs: 96, limit: 0.9, alpha: 1.7 }],
  },
  /** out[r] = Σ_j weights[r][j] * slots[r * k + j], summed in the order of j. */
  combine: {
    fields: { out: output("rows", "columns"), weights: input("rows", "k"), slots: input("rows * k", "columns") },
    samples: [{ rows: 2, k: 4, columns: 70 }],
  },
  /**
   * A causal depthwise convolution and SiLU over consecutive rows of one sequence:
   * out[t][c] = silu(Σ_j taps[c][j] * x[t - (n - 1) + j][c]), with n = taps.columns.
   * `history` holds the n - 1 rows before `x`, oldest first, and advances by `commitRows` rows. Rows past that count
   * are drafts: they get an output and leave no mark. To accept them, run them again.
   */
  convolve: {
    fields: {
      x: input("rows", "columns"),
      taps: input("columns", "past + 1"),
      history: output("past", "columns"),
      commitRows: size(0, "rows"),
      out: output("rows", "columns"),
    },
    samples: [{ rows: 3, columns: 70, past: 3, commitRows: 3 }],
  },
  /**
   * Kimi Delta Attention over consecutive rows of one sequence. `state` has a row for each key channel, and
   * advances by `commitRows` rows, as in `convolve`. Per row and head, with S that head's state:
   *
   *     q = q / sqrt(Σq² + 1e-6) / sqrt(d);   k = k / sqrt(Σk² + 1e-6);   f = forget + forgetBias
   *     a = exp(lowerBound * σ(exp(aLog[head]) * f)),  or exp(-exp(aLog[head]) * softplus(f)) if lowerBound is 0
   *     S[i][j] *= a[i];   u = σ(beta) * (v - Sᵀk);   S[i][j] += k[i] * u[j];   out = Sᵀq
   */
  deltaRule: {
    fields: {
      beta: input("rows", "heads"),
      q: input("rows", "heads * d"),
      k: input("rows", "heads * d"),
      v: input("rows", "heads * d"),
      forget: input("rows", "heads * d"),
      forgetBias: input("1", "heads * d"),
      aLog: input("1", "heads"),
      lowerBound: number(),
      state: output("heads * d", "d"),
      commitRows: size(0, "rows"),
      out: output("rows", "heads * d"),
    },
    samples: [
      { rows: 3, heads: 2, d: 32, lowerBound: -5, commitRows: 2 },
      { d: 64, lowerBound: 0 },
    ],
  },
  /**
   * Moves MLA's queries into the latent space, in float32. `weights` has equally many rows per head, and the first
   * `keyRows` of them are that head's Wk. Per head, x = [qn ; qr] with `keyRows` values in qn, and out = [Wkᵀ qn ; qr].
   */
  absorbKeys: {
    fields: {
      heads: size(1),
      keyRows: size(1),
      weights: weights("heads * (keyRows + valueRows)", "latent", WHOLE_BYTES),
      x: input("rows", "heads * (keyRows + rope)"),
      out: output("rows", "heads * (latent + rope)"),
    },
    samples: [{ rows: 3, heads: 2, keyRows: 32, valueRows: 32, rope: 8, latent: 64 }],
  },
  /** Back from the latent space: per head, out = Wv · x, where Wv is the head's rows after the first `keyRows`. */
  expandValues: {
    fields: {
      heads: size(1),
      keyRows: size(0),
      weights: weights("heads * (keyRows + valueRows)", "latent", WHOLE_BYTES),
      x: input("rows", "heads * latent"),
      out: output("rows", "heads * valueRows"),
    },
    samples: [{ rows: 3, heads: 2, keyRows: 32, valueRows: 32, latent: 64 }],
  },
  ...ATTENTION_OPERATIONS,
} satisfies Record<string, Operation>;

/** One step of a backend's work. */
export type Op<Kind extends keyof typeof OPERATIONS = keyof typeof OPERATIONS> = {
  [K in Kind]: { readonly kind: K } & ValuesOf<(typeof OPERATIONS)[K]["fields"]>;
}[Kind];

export type Activation = Op<"glu">["activation"];
