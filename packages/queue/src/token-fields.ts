// Each token is a field of its job's hash, named after the tokens before it. So a write that is repeated, late or from a
// second worker does no harm, and a worker on any backend finds one consistent answer to go on with.
import { crc32 } from "node:zlib";
import type { SavedToken } from "@k3-engine/server";
import { savedTokenSchema } from "@k3-engine/server/internal";
import { decode } from "./stored.ts";

export class TokenFields {
  readonly #ends = new Map<number, { at: number; checksum: number }>();

  /** `origin` stands for what else the tokens depend on: the model, and the time in the prompt. */
  constructor(
    private readonly origin: string,
    earlier: readonly SavedToken[],
  ) {
    for (const token of earlier) this.add(token);
  }

  /** Returns the field's name. */
  add({ choice, token }: SavedToken): string {
    const { at, checksum } = this.#endOf(choice);
    const name = this.#nextOf(choice);
    this.#ends.set(choice, { at: at + 1, checksum: crc32(`${token} `, checksum) });
    return name;
  }

  /** Adds and returns the tokens that follow, up to the first that is missing or damaged. The rest are generated again. */
  read(fields: Record<string, string>): SavedToken[] {
    const choices = new Set(Object.keys(fields).map((name) => Number.parseInt(name, 10)));
    const tokens: SavedToken[] = [];
    for (const choice of choices) {
      for (;;) {
        const token = decode(savedTokenSchema, fields[this.#nextOf(choice)], "a token");
        if (token instanceof Error || token.choice !== choice) break;
        this.add(token);
        tokens.push(token);
      }
    }
    return tokens;
  }

  #nextOf(choice: number): string {
    const { at, checksum } = this.#endOf(choice);
    return `${choice} ${at} ${checksum}`;
  }

  #endOf(choice: number): { at: number; checksum: number } {
    return this.#ends.get(choice) ?? { at: 0, checksum: crc32(this.origin) };
  }
}
