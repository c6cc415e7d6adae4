// Where Moonshot's tokenizer cuts a text before it merges bytes. No token crosses a cut.

const SLICE_CODE_POINTS = 400_000;
const RUN_CODE_POINTS = 25_000;
// biome-ignore lint/suspicious/noControlCharactersInRegex: Python's isspace() counts these four.
const PYTHON_SPACE = /[\p{White_Space}\x1c-\x1f]/u;

/** The reference cuts long texts, and long runs of spaces or non-spaces, even in the middle of a word. */
export function* cutLongText(text: string): Generator<string> {
  let start = 0;
  if (text.length > RUN_CODE_POINTS) {
    let at = 0;
    let codePoints = 0;
    let runLength = 0;
    let inSpaces = false;
    for (const character of text) {
      const isSpace = PYTHON_SPACE.test(character);
      if (isSpace !== inSpaces) runLength = 0;
      if (runLength === RUN_CODE_POINTS || (codePoints > 0 && codePoints % SLICE_CODE_POINTS === 0)) {
        yield text.slice(start, at);
        start = at;
        runLength = 0;
      }
      inSpaces = isSpace;
      runLength++;
      codePoints++;
      at += character.length;
    }
  }
  yield text.slice(start);
}

// The reference has Unicode 16's tables, and Node 20.20 has 17's. These ranges were unassigned in 16, and U+0295 was
// a lower-case letter. Without them the ids would depend on Node's version.
const NEW_IN_17 = (
  "88f c5c cdc 1acf-1aeb a7ce-a7cf a7d2 a7d4 a7f1 10940-10959 10ec5-10efb 11b60-11b67 11db0-11de9 16ea0-16ed3 " +
  "16ff2-16ff6 187f8-187ff 18d09-18df2 1e6c0-1e6ff 2b73a-2b73f 2cea2-2cead 323b0-33479"
).replace(/(\w+) ?/g, "\\u{$1}");
const inUnicode16 = (members: string): string => `[[${members}]--[${NEW_IN_17}]]`;

const HAN = inUnicode16(String.raw`\p{Script=Han}`);
const LETTER = inUnicode16(String.raw`\p{L}`);
const NUMBER = inUnicode16(String.raw`\p{N}`);
const UPPER = inUnicode16(String.raw`[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]--[\p{Script=Han}\u0295]`);
const LOWER = inUnicode16(String.raw`[\p{Ll}\p{Lm}\p{Lo}\p{M}]--\p{Script=Han}`);
// JavaScript's \s has U+FEFF and lacks U+0085, unlike the reference's.
const SPACE = String.raw`\p{White_Space}`;
const PREFIX = String.raw`[^\r\n${LETTER}${NUMBER}]?`;
// Node 20 has no (?i:...). The long s, U+017F, folds to "s".
const CONTRACTION = String.raw`(?:'(?:[sS\u017fTtMmDd]|[rRvV][eE]|[lL]{2}))?`;

const PIECE = new RegExp(
  [
    `${HAN}+`,
    `${PREFIX}${UPPER}*${LOWER}+${CONTRACTION}`,
    `${PREFIX}${UPPER}+${LOWER}*${CONTRACTION}`,
    `${NUMBER}{1,3}`,
    String.raw` ?[^${SPACE}${LETTER}${NUMBER}]+[\r\n]*`,
    String.raw`${SPACE}*[\r\n]+`,
    `${SPACE}+(?![^${SPACE}])`,
    `${SPACE}+`,
  ].join("|"),
  "gv",
);

/** Words, numbers, punctuation and spaces: the pieces that are merged one by one. */
export function splitPieces(text: string): string[] {
  return text.match(PIECE) ?? [];
}
