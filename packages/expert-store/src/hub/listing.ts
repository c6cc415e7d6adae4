// What a repository holds at one commit, and which of it the engine needs.
import { z } from "zod";
import { INDEX_FILE, LONE_FILE } from "../checkpoint/shard-index.ts";
import { CheckpointError, quote } from "../checkpoint-error.ts";
import { type HubClient, linkedUrl } from "./client.ts";
import { isCommit, isPlainPath } from "./name.ts";

export interface HubFile {
  readonly name: string;
  readonly byteLength: number;
  /** The SHA-256 of a large (LFS) file, or the git blob id of a small one. The cache names its blobs by it. */
  readonly hash: string;
}

export const hubFile: z.ZodType<HubFile> = z.object({
  name: z.string().refine(isPlainPath),
  byteLength: z.int().nonnegative(),
  hash: z.string().regex(/^(?:[0-9a-f]{40}|[0-9a-f]{64})$/),
});

/** Data only: no code, and no pickles. */
const METADATA = [
  /^(?:config|generation_config|tokenizer|tokenizer_config|special_tokens_map|added_tokens|chat_template)\.json$/,
  /^(?:tiktoken\.model|chat_template\.jinja|model\.safetensors\.index\.json)$/,
  /^(?:licen[cs]e|notice|use_policy)(?:[-_][\w-]+)?(?:\.md|\.txt)?$/i,
];
/** Some repositories hold the same weights a second time, for another engine. */
const SHARD = /^(?!consolidated|adapter_)[^/]+\.safetensors$/;
/** Of all pages together. A file takes about 300 bytes. */
const MAX_LISTING_BYTES = 64 * 2 ** 20;
const MAX_PAGES = 1000;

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

export function isWeights({ name }: HubFile): boolean {
  return name.endsWith(".safetensors");
}

export async function commitOf(hub: HubClient, revision: string): Promise<string> {
  if (isCommit(revision)) return revision;
  const path = `api/models/${hub.repo}/revision/${encodeURIComponent(revision)}`;
  return (await getJson(hub, path, revisionInfo)).data.sha;
}

export async function neededFiles(hub: HubClient, commit: string): Promise<HubFile[]> {
  const entries = new Map<string, z.infer<typeof treePage>[number]>();
  let page: string | URL | undefined = `api/models/${hub.repo}/tree/${commit}`;
  let leftBytes = MAX_LISTING_BYTES;
  for (let count = 0; page !== undefined; count++) {
    if (count === MAX_PAGES) throw new CheckpointError(`The listing of ${hub.repo} never ends. Check HF_ENDPOINT.`);
    const { data, next, byteLength }: Page<z.infer<typeof treePage>> = await getJson(hub, page, treePage, leftBytes);
    leftBytes -= byteLength;
    for (const entry of data) if (entry.type === "file") entries.set(entry.path, entry);
    page = next;
  }

  const files: HubFile[] = [];
  for (const { path, oid, size, lfs } of entries.values()) {
    if (!isPlainPath(path)) {
      throw new CheckpointError(
        `Expected the files of ${hub.repo} to lie inside its folder, but it lists ${quote(path)}. ` +
          "Nothing was written. Use another repository or HF_ENDPOINT.",
      );
    }
    const isShard = entries.has(INDEX_FILE) ? SHARD.test(path) : path === LONE_FILE;
    if (!isShard && !METADATA.some((pattern) => pattern.test(path))) continue;
    // Anyone may list a gated repository, but its hashes are masked.
    if (lfs?.oid.startsWith("*")) throw hub.gatedError();
    const file = hubFile.safeParse({ name: path, byteLength: lfs?.size ?? size, hash: lfs?.oid ?? oid }).data;
    if (!file) {
      throw new CheckpointError(`Expected a size and a hash for ${path} in the hub's listing. Check HF_ENDPOINT.`);
    }
    files.push(file);
  }
  return files;
}

interface Page<T> {
  readonly data: T;
  readonly next: URL | undefined;
  readonly byteLength: number;
}

function getJson<T>(
  hub: HubClient,
  path: string | URL,
  schema: z.ZodType<T>,
  maxBytes = MAX_LISTING_BYTES,
): Promise<Page<T>> {
  return hub.retrying(`the listing of ${hub.repo}`, async () => {
    using reply = await hub.get(path);
    const chunks: Uint8Array[] = [];
    let byteLength = 0;
    for await (const chunk of reply.body) {
      byteLength += chunk.byteLength;
      if (byteLength > maxBytes) {
        throw new CheckpointError(
          `Expected at most ${MAX_LISTING_BYTES} bytes in the listing of ${hub.repo}, found more. Check HF_ENDPOINT.`,
        );
      }
      chunks.push(chunk);
    }
    const text = Buffer.concat(chunks).toString();
    let data: T;
    try {
      data = schema.parse(JSON.parse(text));
    } catch {
      throw new CheckpointError(
        `Expected a listing from ${reply.url.origin}${reply.url.pathname}, found ${quote(text.slice(0, 80))}. ` +
          "Check HF_ENDPOINT, and whether this network wants a login.",
      );
    }
    const next = /<([^>]+)>\s*;\s*rel="?next"?/.exec(reply.headers.get("link") ?? "")?.[1];
    return { data, byteLength, next: next === undefined ? undefined : linkedUrl(next, reply.url) };
  });
}
