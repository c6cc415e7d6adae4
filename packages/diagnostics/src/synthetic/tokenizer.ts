const SPECIAL_IDS = 256;
const SPECIAL_NAMES = ["[BOS]", "[EOS]", "<|end_of_msg|>", "<|open|>", "<|close|>", "<|sep|>"];

/** A tokenizer in K3's format: all bytes, then pairs and triples of printable ASCII, then the special ids. */
export function syntheticTokenizer(vocabularySize: number): { ranks: string; config: object; stopToken: number } {
  const base = vocabularySize - SPECIAL_IDS;
  const tokens = Array.from({ length: 256 }, (_, byte) => [byte]);
  const prefixes = tokens.slice(32, 127);
  for (let prefix = 0; tokens.length < base; prefix++) {
    for (let byte = 32; byte < 127 && tokens.length < base; byte++) {
      const token = [...prefixes[prefix], byte];
      tokens.push(token);
      prefixes.push(token);
    }
  }
  const added = SPECIAL_NAMES.map((content, offset) => [base + offset, { content }]);
  return {
    ranks: tokens.map((bytes, rank) => `${Buffer.from(bytes).toString("base64")} ${rank}\n`).join(""),
    config: { added_tokens_decoder: Object.fromEntries(added), tokenizer_class: "TikTokenTokenizer" },
    stopToken: base + SPECIAL_NAMES.indexOf("<|end_of_msg|>"),
  };
}
