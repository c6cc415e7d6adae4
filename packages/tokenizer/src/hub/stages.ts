// The stages that tokenizer.json describes, where @huggingface/tokenizers does not read them as Python's library does.
import { z } from "zod";
import { utf8Bytes } from "../text.ts";

export const stageSchema = z.looseObject({ type: z.string() });
export type Stage = z.infer<typeof stageSchema>;

const GPT2_PIECE = String.raw`'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`;

/** The same pre-tokenizer, in terms of `Split`: only there does the library give \s and digits their Unicode sense. */
export function portablePreTokenizer(stage: Stage | null): Stage {
  const split = (Regex: string): Stage => ({ type: "Split", pattern: { Regex }, behavior: "Isolated", invert: false });
  const pretokenizers = flatten(stage, "pretokenizers").flatMap((step): Stage[] => {
    if (step.type === "Digits") return [split(step.individual_digits ? String.raw`\p{N}` : String.raw`\p{N}+`)];
    if (step.type === "Metaspace") return step.split === false ? [step] : [step, split("▁[^▁]*")];
    if (step.type === "ByteLevel" && step.use_regex !== false) {
      const prefix = { type: "Replace", pattern: { Regex: String.raw`\A[^ ]` }, content: " $&" };
      const bytes = { type: "ByteLevel", add_prefix_space: false, use_regex: false };
      return [...(step.add_prefix_space ? [prefix] : []), split(GPT2_PIECE), bytes];
    }
    if (step.type !== "Split") return [step];
    if (step.behavior !== "Isolated" && step.behavior !== "Removed") throw new Error(`a ${step.behavior} split`);
    const { Regex } = step.pattern as { Regex?: string };
    // The library folds case in ASCII only, but the long s also folds to "s".
    return [Regex ? { ...step, pattern: { Regex: Regex.replaceAll("(?i:'s|", "(?i:'s|'\u017f|") } } : step];
  });
  return { type: "Sequence", pretokenizers };
}

const patternSchema = z.union([z.object({ Regex: z.string() }), z.object({ String: z.string() })]);

/** The library passes over a stage whose pattern it cannot read, which would give other ids without an error. */
export function checkPatterns(normalizer: Stage | null, preTokenizer: Stage | null): void {
  for (const { type, pattern } of [...flatten(normalizer, "normalizers"), ...flatten(preTokenizer, "pretokenizers")]) {
    const needsOne = type === "Split" || type === "Replace";
    if (needsOne && !patternSchema.safeParse(pattern).success) throw new Error(`a ${type} without a pattern`);
  }
}

/** The library decodes whole lists to text. A stream needs each token's bytes. */
export function readDecoder(stage: Stage | null): { bytesOf(token: string): string; dropsLeadingSpace: boolean } {
  const steps = flatten(stage, "decoders");
  const types = steps.map(({ type }) => type).join(", ");
  if (types === "ByteLevel") return { bytesOf: byteLevelBytes, dropsLeadingSpace: false };
  if (!/^(Replace|Metaspace)(, ByteFallback)?(, Fuse(, Strip)?)?$/.test(types)) {
    throw new Error(`the decoder ${types || "null"}`);
  }
  const hasByteTokens = types.includes("ByteFallback");
  return {
    bytesOf: (token) =>
      hasByteTokens && /^<0x[0-9A-F]{2}>$/.test(token)
        ? String.fromCharCode(Number(token.slice(1, -1)))
        : utf8Bytes(token.replaceAll("▁", " ")),
    dropsLeadingSpace: steps.some((step) =>
      step.type === "Metaspace" ? step.prepend_scheme !== "never" : step.type === "Strip" && step.start === 1,
    ),
  };
}

function flatten(stage: Stage | null, key: string): Stage[] {
  if (stage?.type === "Sequence") return (stage[key] as Stage[]).flatMap((step) => flatten(step, key));
  return stage ? [stage] : [];
}

// A byte-level vocabulary writes a printable Latin-1 byte as itself, and these, in order, from U+0100 on.
const UNPRINTABLE = Array.from({ length: 256 }, (_, byte) => String.fromCharCode(byte)).filter(
  (byte) => !/[!-~\xa1-\xac\xae-\xff]/.test(byte),
);

function byteLevelBytes(token: string): string {
  if (/[\u0144-\uffff]/.test(token)) return utf8Bytes(token);
  return token.replace(/[\u0100-\u0143]/g, (character) => UNPRINTABLE[character.charCodeAt(0) - 0x100] as string);
}
