// Keeps recent responses in memory, since clients name them and their items instead of sending them again.
import { quote } from "@k3-engine/expert-store/internal";
import { LRUCache } from "lru-cache";
import { ApiError } from "../answers/errors.ts";
import { isRecord } from "../answers/json.ts";

/** Of their JSON, with each one's whole input. */
const MOST_KEPT_CHARACTERS = 64 * 2 ** 20;
const KEPT_MS = 24 * 3_600_000;

interface Stored {
  readonly input: readonly unknown[];
  readonly response: { readonly id: string; readonly output: readonly { readonly id: string }[] };
}

export class StoredResponses {
  readonly #kept = new LRUCache<string, Stored>({
    maxSize: MOST_KEPT_CHARACTERS,
    sizeCalculation: (stored) => JSON.stringify(stored).length,
    ttl: KEPT_MS,
    ttlAutopurge: true,
  });

  /** `body` is what `resolve` gave, and has been answered. */
  add(body: unknown, response: object): void {
    const { store, input } = body as Record<string, unknown>;
    const stored = { input: itemsOf(input), response } as Stored;
    if (store !== false) this.#kept.set(stored.response.id, stored);
  }

  get(id: string): object {
    return (this.#kept.get(id) ?? notFound(id)).response;
  }

  delete(id: string): void {
    if (!this.#kept.delete(id)) notFound(id);
  }

  /** The same request, with the items in place of `previous_response_id` and of each `item_reference`. */
  resolve(body: unknown): unknown {
    if (!isRecord(body)) return body;
    const { previous_response_id: previous, ...rest } = body;
    const named = new Set<unknown>();
    const input = itemsOf(rest.input).map((item) => {
      const isReference =
        isRecord(item) && "id" in item && (item.type ?? item.role ?? "item_reference") === "item_reference";
      if (!isReference) return item;
      // A short request could otherwise grow without bound.
      if (named.has(item.id)) throw new ApiError(400, `Expected each item once, found ${quote(item.id)} twice.`);
      named.add(item.id);
      const output = this.#kept.get(`resp_${String(item.id).split("_")[1]}`)?.response.output;
      return output?.[Number(String(item.id).split("_")[2])] ?? notFound(item.id, "input");
    });
    if (previous == null) return named.size > 0 ? { ...rest, input } : rest;
    const before = this.#kept.get(String(previous)) ?? notFound(previous, "previous_response_id");
    return { ...rest, input: [...before.input, ...before.response.output, ...input] };
  }

  clear(): void {
    this.#kept.clear();
  }
}

function itemsOf(input: unknown): unknown[] {
  return typeof input === "string" ? [{ role: "user", content: input }] : [input ?? []].flat();
}

function notFound(id: unknown, param?: string): never {
  const message = `There is no ${quote(id)}. Responses are kept for a day at most, in memory: send the items themselves.`;
  throw new ApiError(404, message, { code: "not_found", param });
}
