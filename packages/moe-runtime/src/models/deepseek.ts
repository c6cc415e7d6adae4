// DeepSeek V4.1's forward pass: attention to a window and to compressed entries, n-gram tables, and residual streams.

import { addTo, copyTo, expandValues, linear, mlp, rmsNorm, rotate } from "../compute/functions.ts";
import type { Value } from "../compute/queue.ts";
import { collapse, connection, gateStreams, mixStreams, startStreams } from "../compute/streams.ts";
import { columnsOf } from "../compute/views.ts";
import { attendChosen, choose, pool } from "../pass/attention.ts";
import type { Router } from "../pass/barrier.ts";
import type { Carry } from "../pass/forward.ts";
import type { Pass } from "../pass/pass.ts";
import type { Cache } from "../state/state.ts";
import type { Loaded } from "../weights/spec.ts";
import type { Architecture } from "./architecture.ts";
import type { DeepseekConfig } from "./deepseek-config.ts";
import {
  type AttentionSpec,
  type CompressedSpec,
  type CompressorSpec,
  deepseekWeights,
  type EngramSpec,
  type IndexerSpec,
  type LayerSpec,
  type MoeSpec,
} from "./deepseek-weights.ts";
import type { Vocabulary } from "./engram.ts";
import type { OutputSpec } from "./names.ts";
import { ropeFrequencies, ropeTable } from "./rope.ts";

/** The streams, their shares in the next block's input, the RoPE tables, and the latest indexers' entries and blocks. */
type Carried = "streams" | "pre" | "ropes" | "chosen" | "candidates";

export function deepseek(
  config: DeepseekConfig,
  tensorNames: readonly string[],
  vocabulary: Vocabulary,
): Architecture<LayerSpec, OutputSpec, Carried> {
  const { rms_norm_eps: eps, hc_mult: count, num_attention_heads: heads, head_dim: width } = config;
  const { qk_rope_head_dim: ropeWidth } = config;
  const weights = deepseekWeights(config, tensorNames, vocabulary);
  const shape = { streams: count, iterations: config.hc_sinkhorn_iters, eps: config.hc_eps, normEps: eps };
  const ratios = [...new Set(weights.layers.map(({ attn }) => attn.ratio))];
  const [plain, stretched] = [
    { rope_type: "default", rope_theta: config.rope_theta } as const,
    { ...config.rope_scaling, rope_type: "yarn", rope_theta: config.compress_rope_theta, truncate: true } as const,
  ].map((rope) => ropeFrequencies(rope, ropeWidth));

  async function embed({ streams, pre, ropes }: Carry<Carried>, pass: Pass): Promise<void> {
    const { positions, queue } = pass;
    startStreams(streams, await pass.embed(weights.embedding));
    queue.record({
      kind: "write",
      values: new Float32Array(pre.rows * count).map((_, i) => Number(i % count === 0)),
      out: pre,
    });
    for (const [i, ratio] of ratios.entries()) {
      // Three tables: for a row's position, for undoing that, and for the first position of the group that it ends.
      const ropePositions = positions.flatMap((position) => [position, -position, position + 1 - ratio]);
      const values = ropeTable(ropePositions, ratio > 0 ? stretched : plain, 1);
      queue.record({ kind: "write", values, out: columnsOf(ropes, 3 * i * ropeWidth, 3 * ropeWidth) });
    }
  }

  /** Each block takes its input by the shares that the block before it worked out. */
  async function layer(carry: Carry<Carried>, w: Loaded<LayerSpec>, pass: Pass): Promise<void> {
    const { streams, pre } = carry;
    const ffnInput = (): Value => rmsNorm(collapse(streams, pre), w.ffn_norm, eps);

    if (w.engram) engram(streams, await pass.tableRows(w.engram.table), w.engram);
    pass.dropValues();

    const first = connection(streams, w.hc_attn, shape);
    const x = rmsNorm(collapse(streams, pre), w.attn_norm, eps);
    copyTo(pre, first.pre);
    pass.lookAhead(w.index, ffnInput, router(w.ffn));
    mixStreams(streams, attention(x, w.attn, carry, pass), first);
    pass.dropValues();

    const z = ffnInput();
    // The reads start here, so what follows is computed while the drives are busy.
    const routed = pass.experts.apply(await pass.experts.route(w.index, z, router(w.ffn)), z);
    const shared = mlp(z, w.ffn.shared_experts, weights.experts.activation);
    const second = connection(streams, w.hc_ffn, shape);
    copyTo(pre, second.pre);
    mixStreams(streams, addTo(await routed, shared), second);
  }

  function head({ streams, pre }: Carry<Carried>, w: Loaded<OutputSpec>, pass: Pass): Value {
    return linear(rmsNorm(pass.wantedRows(collapse(streams, pre)), w.norm, eps), w.lm_head);
  }

  /** A token's rows of the n-gram table give a key for each stream, and one value. */
  function engram(streams: Value, rows: Value, w: Loaded<EngramSpec>): void {
    const keysAndValue = linear(rows, w.wkv);
    const value = columnsOf(keysAndValue, streams.columns, config.hidden_size);
    gateStreams(streams, columnsOf(keysAndValue, 0, streams.columns), value, w.q_weight, w.k_weight, eps);
  }

  /** One vector is both key and value, for all heads. So the output comes rotated, and is turned back. */
  function attention(x: Value, w: Loaded<AttentionSpec>, carry: Carry<Carried>, pass: Pass): Value {
    const { compressed, window } = w;
    const [forward, inverse, group] = [0, 1, 2].map((i) =>
      columnsOf(carry.ropes, (3 * ratios.indexOf(w.ratio) + i) * ropeWidth, ropeWidth),
    );
    const c = rmsNorm(linear(x, w.wq_a), w.q_norm, eps);
    if (compressed && w.compressor) compress(x, w.compressor, compressed, group, pass);
    if (compressed && w.indexer) index(x, c, w.indexer, compressed.keys, forward, carry, pass);
    const q = rotated(linear(c, w.wq_b), forward, width);
    const kv = rotated(rmsNorm(linear(x, w.wkv), w.kv_norm, eps), forward, width);

    const softmax = { heads, scale: 1 / Math.sqrt(width), sinks: w.attn_sink };
    const o = compressed
      ? attendChosen(pass, q, compressed.entries, carry.chosen, {
          ...softmax,
          valueWidth: width,
          recent: { window, entry: kv },
        })
      : pass.attend(q, kv, window, { ...softmax, kvHeads: 1, keys: [0, width], values: [0, width] });
    return linear(expandValues(rotated(o, inverse, width), w.wo_a, config.o_groups, 0), w.wo_b);
  }

  function compress(x: Value, w: Loaded<CompressorSpec>, to: CompressedSpec, rope: Value, pass: Pass): void {
    using _values = x.queue.scratch.scope();
    const [values, { pooling }] = [linear(x, w.wkv), w];
    const z = rmsNorm(pooling ? pool(pass, values, linear(x, pooling.wgate), pooling.window) : values, w.norm, eps);
    pass.append(to.keys, rotated(rmsNorm(linear(z, w.wk), w.k_norm, eps), rope, config.index_head_dim));
    pass.append(to.entries, rotated(z, rope, width));
  }

  function index(
    x: Value,
    c: Value,
    w: Loaded<IndexerSpec>,
    keys: Cache,
    rope: Value,
    carry: Carry<Carried>,
    pass: Pass,
  ): void {
    using _values = x.queue.scratch.scope();
    const query = {
      q: rotated(linear(c, w.wq_b), rope, config.index_head_dim),
      weights: linear(x, w.weights_proj),
      keys,
    };
    const blockKeys = config.candidate_block_size;
    if (w.picksCandidates) choose(pass, query, carry.candidates, { unit: "blocks", blockKeys });
    choose(pass, query, carry.chosen, w.usesCandidates ? { within: carry.candidates, blockKeys } : {});
  }

  /** RoPE on the last channels of each head, in place. */
  function rotated(x: Value, table: Value, headWidth: number): Value {
    rotate(x, table, { adjacent: true, before: headWidth - ropeWidth });
    return x;
  }

  function router({ gate, bias }: Loaded<MoeSpec>): Router {
    return {
      gate,
      bias,
      scoring: "sqrtsoftplus",
      renormalize: config.norm_topk_prob,
      scale: config.routed_scaling_factor,
    };
  }

  return {
    contextLimit: config.max_position_embeddings,
    sampling: { temperature: 1, topP: 1 },
    ...weights,
    carry: {
      streams: count * config.hidden_size,
      pre: count,
      ropes: 3 * ratios.length * ropeWidth,
      chosen: config.index_topk,
      candidates: Math.max(1, config.candidate_topk_blocks),
    },
    embed,
    layer,
    head,
  };
}
