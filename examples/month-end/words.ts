/** In lower case, without accents or punctuation, and with one space between words. */
export function wordsOf(text: string): string {
  const bare = text.toLowerCase().normalize("NFKD").replace(/\p{M}/gu, "");
  return bare.replace(/[^\p{L}\p{N}]+/gu, " ").trim();
}

export function shorten(text: string, length: number): string {
  const characters = [...text.replace(/\s+/g, " ")];
  return characters.length > length ? `${characters.slice(0, length - 1).join("")}…` : characters.join("");
}

export const counted = (count: number, one: string, many = `${one}s`): string =>
  `${count.toLocaleString("en")} ${count === 1 ? one : many}`;

/** Without control characters, and without those that turn the direction of the text after them. */
export const oneLine = (text: string): string =>
  text.replace(/(?:(?!\u00a0)[\s\p{Cc}\p{Bidi_Control}])+/gu, " ").trim();
