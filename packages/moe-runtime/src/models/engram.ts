// Which rows of DeepSeek's n-gram tables a token reads. The checkpoint holds none of this: it follows from the config
// and the vocabulary.
import { ModelError } from "../errors.ts";
import { sum } from "../numbers.ts";
import type { NgramHash, TablesSpec } from "../weights/model-weights.ts";
import type { DeepseekConfig } from "./deepseek-config.ts";
import { numpyIntegers } from "./numpy-random.ts";

/** Reads what each token spells. */
export type Vocabulary = () => Promise<Uint8Array[]>;

/** A table has a range of rows for each head of each n-gram length, and each range's length is another prime. */
export function primesOf(config: DeepseekConfig): number[][] {
  let last = config.engram_vocab_size - 1;
  function nextPrime(): number {
    last++;
    for (let divisor = 2; divisor * divisor <= last; divisor++) if (last % divisor === 0) return nextPrime();
    return last;
  }
  const length = (config.engram_max_ngram_size - 1) * config.engram_n_heads;
  return config.engram_layer_ids.map(() => Array.from({ length }, nextPrime));
}

/** For each table, an odd number for each place in an n-gram. Its products with classes fit 63 bits. */
export function multipliersOf(config: DeepseekConfig): bigint[][] {
  const bound = (2n ** 63n - 1n) / BigInt(config.engram_compressed_vocab_size) / 2n;
  return config.engram_layer_ids.map((layer) =>
    numpyIntegers(10_007 * layer, bound, config.engram_max_ngram_size).map((value) => 2n * value + 1n),
  );
}

/** A byte-level vocabulary writes the bytes that do not print as the characters from U+0100 on. */
const UNPRINTED = [...Array(256).keys()].filter((byte) => byte < 33 || (byte > 126 && byte < 161) || byte === 173);

/** Tokens that differ only in case, accents or spacing have one name. */
function classNameOf(bytes: Uint8Array): string {
  const text = Buffer.from(bytes).toString();
  if (text.includes("\ufffd")) {
    return String.fromCharCode(
      ...Array.from(bytes, (byte) => (UNPRINTED.includes(byte) ? 256 + UNPRINTED.indexOf(byte) : byte)),
    );
  }
  const bare = text.normalize("NFKC").normalize("NFD").replace(/\p{M}/gu, "");
  // One by one, since a final sigma would otherwise get a letter of its own.
  const spaced = Array.from(bare, (character) => character.toLowerCase())
    .join("")
    .replace(/[ \t\r\n]+/g, " ");
  return spaced === " " ? spaced : spaced.replace(/^\p{White_Space}+|\p{White_Space}+$/gu, "") || text;
}

/** Each token's class. They are numbered by first appearance. */
export function classesOf(tokens: readonly Uint8Array[]): { classes: number[]; count: number } {
  const numbers = new Map<string, number>();
  const classes = tokens.map(classNameOf).map((name) => numbers.get(name) ?? numbers.set(name, numbers.size).size - 1);
  return { classes, count: numbers.size };
}

export function engramHash(config: DeepseekConfig, vocabulary: Vocabulary): Omit<TablesSpec, "matrices"> {
  const { engram_max_ngram_size: longest, engram_n_heads: heads, engram_compressed_vocab_size: expected } = config;

  async function open(): Promise<NgramHash> {
    const { classes, count } = classesOf(await vocabulary());
    if (count !== expected) {
      throw new ModelError(
        `Expected the tokenizer to have ${expected} classes of tokens (engram_compressed_vocab_size), found ${count}. ` +
          "Use the tokenizer.json that came with these weights.",
      );
    }
    const [primes, multipliers] = [primesOf(config), multipliersOf(config)];
    for (const [table, rows] of config.engram_num_embeddings.entries()) {
      if (sum(primes[table]) <= rows) continue;
      throw new ModelError(
        `Expected engram_num_embeddings to give table ${table + 1} the ${sum(primes[table])} rows that its hashes ` +
          `reach, found ${rows}. Use the config.json that came with these weights.`,
      );
    }
    // A model's vocabulary may be padded beyond its tokenizer's.
    const classOf = (token = -1): bigint => BigInt(classes[token] ?? classes[config.engram_pad_token_id] ?? 0);
    return (table, ngram) => {
      let [hash, firstRow] = [classOf(ngram[0]) * multipliers[table][0], 0];
      return primes[table].map((prime, range) => {
        if (range % heads === 0) hash ^= classOf(ngram[1 + range / heads]) * multipliers[table][1 + range / heads];
        firstRow += prime;
        return firstRow - prime + Number(hash % BigInt(prime));
      });
    };
  }
  return { longest, rowsPerToken: (longest - 1) * heads, open };
}
