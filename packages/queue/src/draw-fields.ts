// Each draw is a field of its job's hash, named after the tokens before it. So a write that is repeated, late or from a
// second worker does no harm, and a worker on any backend finds one consistent answer to go on with.
import { crc32 } from "node:zlib";
import type { SavedToken } from "@k3-engine/server";
import { savedTokenSchema } from "@k3-engine/server/internal";
import { decode } from "./stored.ts";

export class DrawFields {
  readonly #ends = new Map<number, { at: number; checksum: number }>();

  /** `origin` stands for what else the tokens depend on: the model, and the time in the prompt. */
  constructor(
    private readonly origin: string,
    earlier: readonly SavedToken[],
  ) {
    for (const draw of earlier) this.add(draw);
  }

  /** Returns the field's name. */
  add({ choice, token }: SavedToken): string {
    const { at, checksum } = this.#endOf(choice);
    const name = this.#nextOf(choice);
    this.#ends.set(choice, { at: at + 1, checksum: crc32(`${token} `, checksum) });
    return name;
  }

  /** Adds and returns the draws that follow, up to the first that is missing or damaged. The rest are drawn again. */
  read(fields: Record<string, string>): SavedToken[] {
    const choices = new Set(Object.keys(fields).map((name) => Number.parseInt(name, 10)));
    const draws: SavedToken[] = [];
    for (const choice of choices) {
      for (;;) {
        const draw = decode(savedTokenSchema, fields[this.#nextOf(choice)], "a draw");
        if (draw instanceof Error || draw.choice !== choice) break;
        this.add(draw);
        draws.push(draw);
      }
    }
    return draws;
  }

  #nextOf(choice: number): string {
    const { at, checksum } = this.#endOf(choice);
    return `${choice} ${at} ${checksum}`;
  }

  #endOf(choice: number): { at: number; checksum: number } {
    return this.#ends.get(choice) ?? { at: 0, checksum: crc32(this.origin) };
  }
}
