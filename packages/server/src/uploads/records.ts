// What files and batches share: each is a private folder, named by its id, with a record in it.
import { randomBytes } from "node:crypto";
import { chmod, mkdir, readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { quote, type StoredFile } from "@k3-engine/expert-store/internal";
import { z } from "zod";
import { ApiError } from "../answers/errors.ts";
import { fields, oneOf, readFields, text, whole } from "../answers/fields.ts";

let lastMs = 0;

/** Ids sort by age, so a page can follow one that has been deleted. */
export function newId(prefix: string): string {
  lastMs = Math.max(lastMs + 1, Date.now());
  return prefix + lastMs.toString(16).padStart(12, "0") + randomBytes(6).toString("hex");
}

export const nowSeconds = (): number => Math.floor(Date.now() / 1000);

export const numberInText = (min: number, max: number): z.ZodType<number> => z.preprocess(Number, whole(min, max));

const paging = fields({
  after: text.optional(),
  limit: numberInText(1, 10_000).optional(),
  order: oneOf("asc", "desc").optional(),
  purpose: text.optional(),
});

export class Records<Item extends { readonly id: string; readonly purpose?: string }> {
  readonly #items = new Map<string, Item>();

  constructor(
    private readonly folder: string,
    private readonly prefix: string,
    private readonly file: StoredFile<Item>,
  ) {}

  /** A folder without a record is what a kill left. One whose record cannot be read stays as it is. */
  async load(warn: (message: string) => void): Promise<void> {
    for (const id of await readdir(this.folder)) {
      if (!new RegExp(`^${this.prefix}[0-9a-f]{24}$`).test(id)) continue;
      try {
        const item = await this.file.read(this.pathOf(id));
        if (item) this.#items.set(id, { ...item, id });
        else await this.remove(id);
      } catch (error) {
        warn((error as Error).message);
      }
    }
  }

  /** The oldest first. */
  get all(): Item[] {
    return [...this.#items.values()].sort((a, b) => (a.id < b.id ? -1 : 1));
  }

  /** A client's id becomes a path only after this has found it. */
  get(id: string, param?: string): Item {
    const item = this.#items.get(id);
    if (item) return item;
    throw new ApiError(404, `There is no ${quote(id)}. List them to see the ids.`, { code: "not_found", param });
  }

  page(query: object, defaultLimit: number, show: (item: Item) => object): object {
    const { after, limit = defaultLimit, order, purpose } = readFields(paging, query);
    const follows = ({ id }: Item): boolean => after === undefined || (order === "asc" ? id > after : id < after);
    const rest = this.all.filter((item) => follows(item) && (purpose ?? item.purpose) === item.purpose);
    const items = (order === "asc" ? rest : rest.reverse()).slice(0, limit);
    const ends = { first_id: items[0]?.id ?? null, last_id: items.at(-1)?.id ?? null };
    return { object: "list", data: items.map(show), ...ends, has_more: rest.length > limit };
  }

  pathOf(id: string, name = ""): string {
    return join(this.folder, id, name);
  }

  async makeFolder(id: string): Promise<void> {
    await mkdir(this.pathOf(id), { recursive: true, mode: 0o700 });
  }

  /** Clients see the changes only once they are on disk. */
  async save(item: Item, changes: object = {}): Promise<void> {
    await this.file.write(this.pathOf(item.id), { ...item, ...changes });
    await chmod(this.pathOf(item.id, this.file.name), 0o600);
    this.#items.set(item.id, Object.assign(item, changes));
  }

  /** The record goes first, so that a kill leaves none without its content. */
  async remove(id: string): Promise<void> {
    this.#items.delete(id);
    await rm(this.pathOf(id, this.file.name), { force: true });
    await rm(this.pathOf(id), { recursive: true, force: true });
  }
}
