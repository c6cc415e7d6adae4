// What a repository holds at one commit, and which of it the engine needs.
import { createHash, type Hash } from "node:crypto";
import { z } from "zod";
import { parseJson } from "../checkpoint/files.ts";
import { INDEX_FILE, LONE_FILE, MAX_INDEX_BYTES } from "../checkpoint/shard-index.ts";
import { CheckpointError, listSome, quote } from "../checkpoint-error.ts";
import { type HubClient, type HubResponse, TransientError } from "./client.ts";
import { isCommit, isPlainPath } from "./name.ts";

export const hubFile = z.object({
  name: z.string().refine(isPlainPath),
  byteLength: z.int().nonnegative(),
  /** The SHA-256 of a large (LFS) file, or the git blob id of a small one. The cache names its blobs by it. */
  hash: z.string().regex(/^(?:[0-9a-f]{40}|[0-9a-f]{64})$/),
});
export type HubFile = z.infer<typeof hubFile>;

/** The index names shards that the commit lacks. */
export class UnfinishedUploadError extends CheckpointError {}

const TEMPLATES = "additional_chat_templates";
/** Data only: no code, and no pickles. */
const METADATA = [
  /^(?:config|generation_config|preprocessor_config|tokenizer|tokenizer_config|special_tokens_map|added_tokens|chat_template)\.json$/,
  /^(?:tiktoken\.model|chat_template\.jinja|additional_chat_templates\/[^/]+\.jinja)$/,
  /^(?:licen[cs]e|notice|use_policy)(?:[-_][\w-]+)?(?:\.md|\.txt)?$/i,
];
/** Of all pages together. A file takes about 300 bytes. */
const MAX_LISTING_BYTES = 64 * 2 ** 20;
const MAX_PAGES = 1000;

const shardIndex = z.object({ weight_map: z.record(z.string(), z.string()) });
const revisionInfo = z.object({ sha: z.string().refine(isCommit) });
const treePage = z.array(
  z.object({
    type: z.string(),
    path: z.string(),
    oid: z.string().optional(),
    size: z.number().optional(),
    lfs: z.object({ oid: z.string(), size: z.number() }).nullish(),
  }),
);
type Entry = z.infer<typeof treePage>[number];

export function isWeights({ name }: HubFile): boolean {
  return name.endsWith(".safetensors");
}

export function newHash({ hash, byteLength }: HubFile): Hash {
  return hash.length === 64 ? createHash("sha256") : createHash("sha1").update(`blob ${byteLength}\0`);
}

export function pathOnHub(hub: HubClient, commit: string, { name }: HubFile): string {
  return `${hub.repo}/resolve/${commit}/${name.split("/").map(encodeURIComponent).join("/")}`;
}

export async function commitOf(hub: HubClient, revision: string): Promise<string> {
  if (isCommit(revision)) return revision;
  const path = `api/models/${hub.repo}/revision/${encodeURIComponent(revision)}`;
  return (await getPage(hub, path, revisionInfo)).data.sha;
}

export async function neededFiles(hub: HubClient, commit: string): Promise<HubFile[]> {
  const entries = await listFolder(hub, commit);
  if (entries.get(TEMPLATES)?.type === "directory") {
    for (const [path, entry] of await listFolder(hub, `${commit}/${TEMPLATES}`)) entries.set(path, entry);
  }
  const names = [...entries.values()].filter(({ type }) => type === "file").map(({ path }) => path);
  const outside = names.find((name) => !isPlainPath(name));
  if (outside !== undefined) {
    throw new CheckpointError(
      `Expected the files of ${hub.repo} to lie inside its folder, but it lists ${quote(outside)}. ` +
        "Nothing was written. Use another repository or HF_ENDPOINT.",
    );
  }
  const fileOf = (name: string): HubFile => {
    const { oid, size, lfs } = entries.get(name) as Entry;
    // Anyone may list a gated repository, but its hashes are masked.
    if (lfs?.oid.startsWith("*")) throw hub.gatedError();
    const file = hubFile.safeParse({ name, byteLength: lfs?.size ?? size, hash: lfs?.oid ?? oid }).data;
    if (file) return file;
    throw new CheckpointError(`Expected a size and a hash for ${name} in the hub's listing. Check HF_ENDPOINT.`);
  };

  const metadata = names.filter((name) => METADATA.some((pattern) => pattern.test(name))).map(fileOf);
  // As in transformers, a lone file wins over an index.
  if (names.includes(LONE_FILE)) return [...metadata, fileOf(LONE_FILE)];
  if (!names.includes(INDEX_FILE)) return metadata;
  const shards = await shardsNamedBy(hub, commit, fileOf(INDEX_FILE));
  const absent = shards.filter((name) => !name.endsWith(".safetensors") || entries.get(name)?.type !== "file");
  if (absent.length === 0) return [...metadata, ...[INDEX_FILE, ...shards].map(fileOf)];
  throw new UnfinishedUploadError(
    `The index of ${hub.repo} names ${listSome(absent)}, but the repository has no such shard beside it. ` +
      "Its upload may be unfinished: try again later, or choose another revision.",
  );
}

/** Some repositories hold the same weights a second time, or those of an earlier release. */
function shardsNamedBy(hub: HubClient, commit: string, index: HubFile): Promise<string[]> {
  return hub.retrying(index.name, async () => {
    using response = await hub.get(pathOnHub(hub, commit, index));
    const bytes = await readBody(response, MAX_INDEX_BYTES, `${MAX_INDEX_BYTES} bytes in the index of ${hub.repo}`);
    if (newHash(index).update(bytes).digest("hex") !== index.hash) throw new TransientError("its hash is wrong");
    const parsed = shardIndex.safeParse(parseJson(new TextDecoder().decode(bytes), `${index.name} of ${hub.repo}`));
    if (parsed.data) return shardsBesideDrafts(parsed.data.weight_map);
    throw new CheckpointError(`Expected a "weight_map" in the index of ${hub.repo}. Choose another revision.`);
  });
}

/** No draft (MTP) layer is run. DeepSeek names its own, and GLM's is the layer that has an `eh_proj`. */
function shardsBesideDrafts(shardOf: Record<string, string>): string[] {
  const names = Object.keys(shardOf);
  const layerOf = (name: string): string | undefined => /^.*?\.\d+\./.exec(name)?.[0];
  const drafts = new Set(names.filter((name) => /^mtp\.\d+\.|\.\d+\.eh_proj\.weight$/.test(name)).map(layerOf));
  return [...new Set(names.filter((name) => !drafts.has(layerOf(name))).map((name) => shardOf[name]))];
}

/** `folder` starts with the commit. */
async function listFolder(hub: HubClient, folder: string): Promise<Map<string, Entry>> {
  const entries = new Map<string, Entry>();
  let query: string | undefined = "";
  let leftBytes = MAX_LISTING_BYTES;
  for (let count = 0; query !== undefined; count++) {
    if (count === MAX_PAGES) throw new CheckpointError(`The listing of ${hub.repo} never ends. Check HF_ENDPOINT.`);
    const page: Page<Entry[]> = await getPage(
      hub,
      `api/models/${hub.repo}/tree/${folder}${query}`,
      treePage,
      leftBytes,
    );
    for (const entry of page.data) entries.set(entry.path, entry);
    leftBytes -= page.byteLength;
    query = page.nextQuery;
  }
  return entries;
}

interface Page<T> {
  readonly data: T;
  /** Only the query of the link to the next page counts, since a mirror may pass on the hub's own address. */
  readonly nextQuery: string | undefined;
  readonly byteLength: number;
}

function getPage<T>(
  hub: HubClient,
  path: string,
  schema: z.ZodType<T>,
  maxBytes = MAX_LISTING_BYTES,
): Promise<Page<T>> {
  return hub.retrying(`the listing of ${hub.repo}`, async () => {
    using response = await hub.get(path);
    const bytes = await readBody(response, maxBytes, `${MAX_LISTING_BYTES} bytes in the listing of ${hub.repo}`);
    const link = /<([^>]+)>\s*;\s*rel="?next"?/.exec(response.header("link") ?? "")?.[1];
    const nextQuery = link?.replace(/^[^?]*/, "");
    try {
      return { data: schema.parse(JSON.parse(bytes.toString())), nextQuery, byteLength: bytes.length };
    } catch {
      throw new CheckpointError(
        `Expected a listing from ${response.url.origin}${response.url.pathname}, found ` +
          `${quote(bytes.toString("utf8", 0, 80))}. Check HF_ENDPOINT, and whether this network wants a login.`,
      );
    }
  });
}

async function readBody({ body }: HubResponse, maxBytes: number, limit: string): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  let byteLength = 0;
  for await (const chunk of body) {
    byteLength += chunk.byteLength;
    if (byteLength > maxBytes) throw new CheckpointError(`Expected at most ${limit}, found more. Check HF_ENDPOINT.`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
