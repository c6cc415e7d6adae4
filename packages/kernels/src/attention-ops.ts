// The part of the table in ops.ts that attends, and that decides what to attend to.
import { choice, input, number, type Operation, optional, orElse, output, size } from "./fields.ts";

export const ATTENTION_OPERATIONS = {
  /**
   * Causal attention for the last `q.rows` positions of one sequence, which `keys` and `values` end with.
   * Query head h uses key-value head floor(h * kvHeads / heads). Per row and head,
   * out = Σ_t softmax(scale * q · keys[t])_t * values[t], over all t up to the row's own position, or over the last
   * `window` of those if that is not 0. exp(sinks[h]) joins the softmax's denominator.
   * Absorbed MLA is the case of one key-value head whose values are the first columns of its keys.
   */
  attend: {
    fields: {
      heads: size(1),
      kvHeads: size(1, "heads"),
      q: input("rows", "heads * keyWidth"),
      keys: input("past + rows", "kvHeads * keyWidth"),
      values: input("past + rows", "kvHeads * valueWidth"),
      window: orElse(size(0), 0),
      sinks: optional("1", "heads"),
      scale: number(),
      out: output("rows", "heads * valueWidth"),
    },
    samples: [
      { rows: 5, past: 19, heads: 4, kvHeads: 2, keyWidth: 40, valueWidth: 32, window: 0, scale: 0.5 },
      { window: 21, sinks: undefined },
    ],
  },
  /**
   * Sparse attention. An entry is a key for all heads, and its first columns are the value. Each row attends to the
   * entries that its row of `chosen` lists, and reads no others. Numbers that name no entry, such as -1, are skipped.
   * The same softmax also covers `recent`, `window` and `sinks`, which are as in `attend`.
   */
  attendChosen: {
    fields: {
      heads: size(1),
      out: output("rows", "heads * valueWidth"),
      q: input("rows", "heads * (valueWidth + rest)"),
      entries: input("count", "valueWidth + rest"),
      chosen: input("rows", "k"),
      recent: optional("past + rows", "valueWidth + rest"),
      window: orElse(size(0), 0),
      sinks: optional("1", "heads"),
      scale: number(),
    },
    samples: [
      { heads: 3, rows: 3, valueWidth: 32, rest: 8, count: 9, k: 5, past: 6, window: 4, scale: 0.5 },
      { recent: undefined },
    ],
  },
  /**
   * The indexer. Row r, at position start + r, sees a key for each complete group of `tokensPerKey` tokens up to its
   * own. Keys form blocks of `blockKeys`, and `within` confines the row to the blocks that it lists, in ascending order.
   * score[t] = Σ_h weights[h] * relu(q[h] · keys[t]). The lower key wins a tie, and NaN loses to every number.
   * `out` gets whole numbers in ascending order, and then -1. By `unit` they name:
   *
   * - keys: the best keys;
   * - tokens: those of the best floor(k / tokensPerKey) keys, and those of the incomplete group;
   * - blocks: the block of the newest key, and those whose best key is best.
   */
  choose: {
    fields: {
      weights: input("rows", "heads"),
      q: input("rows", "heads * width"),
      keys: input("count", "width"),
      // Above 2^24, a float does not hold every whole number.
      start: size(0, "16777216"),
      tokensPerKey: size(1, "4096"),
      blockKeys: size(1, "4096"),
      within: optional("rows", "blocks"),
      unit: choice("keys", "tokens", "blocks"),
      out: output("rows", "k"),
    },
    samples: [
      {
        rows: 3,
        heads: 5,
        width: 40,
        count: 150,
        start: 147,
        tokensPerKey: 1,
        blockKeys: 8,
        blocks: 6,
        unit: "keys",
        k: 7,
      },
      { within: undefined },
      { within: undefined, unit: "tokens", tokensPerKey: 4 },
      { within: undefined, unit: "blocks" },
    ],
  },
  /** Per group of `members` rows, out = Σ_i softmax(gates + bias)_i * x_i, with a softmax for each column. */
  poolRows: {
    fields: {
      members: size(1),
      x: input("groups * members", "columns"),
      gates: input("groups * members", "columns"),
      bias: optional("members", "columns"),
      out: output("groups", "columns"),
    },
    samples: [{ members: 4, groups: 2, columns: 70 }, { bias: undefined }],
  },
} satisfies Record<string, Operation>;
