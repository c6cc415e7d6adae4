// What the chat formats and the grammar need of a vocabulary.

export interface Codec {
  /** Every id's bytes, one in each character. */
  readonly bytesById: readonly string[];
  /** The ids that give a chat its structure, by name. A user's text must never become one. */
  readonly markers: ReadonlyMap<string, number>;
  /** Whether encoding puts a space before a text, which decoding takes away. */
  readonly dropsLeadingSpace: boolean;
  encode(text: string, allowSpecial: boolean): number[];
  /** Adds no BOS. Markers become their ids, and the text between them passes through `restore` first. */
  encodePrompt(prompt: string, restore: (text: string) => string): number[];
}
