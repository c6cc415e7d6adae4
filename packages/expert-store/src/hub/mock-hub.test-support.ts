// A hub on loopback, after the documented API: revisions, paged listings, and large files behind a redirect to storage.
import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer, get, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { onTestFinished } from "vitest";

export const REPO = "acme/model";
const PAGE_ENTRIES = 3;

export interface Visit {
  readonly host: "hub" | "storage";
  readonly path: string;
  /** Set on the request that gets the file's bytes. */
  readonly file: string | undefined;
  readonly range: string | undefined;
  readonly authorization: string | undefined;
  readonly atMs: number;
}

/** Returns true if it has answered, or means never to. `bytes` is the whole file that was asked for. */
export type Fault = (visit: Visit, response: ServerResponse, bytes: Buffer) => boolean;

export class MockHub {
  readonly visits: Visit[] = [];
  readonly refs = new Map<string, string>();
  /** Listed, but not served. */
  readonly extraEntries: object[] = [];
  fault: Fault | undefined;
  /** Makes the repository gated. */
  token: string | undefined;
  endpoint = "";
  storage = "";
  readonly #commits = new Map<string, Record<string, Buffer>>();

  static async start(files: Record<string, Buffer>): Promise<MockHub> {
    const hub = new MockHub();
    hub.commit(files);
    hub.endpoint = await hub.#listen("hub");
    hub.storage = await hub.#listen("storage");
    return hub;
  }

  commit(files: Record<string, Buffer>, branch = "main"): string {
    const id = createHash("sha1").update(`commit ${this.#commits.size}`).digest("hex");
    this.#commits.set(id, files);
    this.refs.set(branch, id);
    return id;
  }

  /** The files whose bytes were asked for since the last call, each with its range. */
  takeFetches(): string[] {
    const visits = this.visits.splice(0);
    return visits.flatMap(({ file, range }) => (file ? [range ? `${file} ${range}` : file] : [])).sort();
  }

  async #listen(host: Visit["host"]): Promise<string> {
    const server = createServer((request, response) => this.#answer(host, request, response));
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void server.close().closeAllConnections());
    return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  }

  #answer(host: Visit["host"], request: IncomingMessage, response: ServerResponse): void {
    const url = new URL(request.url ?? "", this.endpoint);
    const route = /^(?:\/api\/models)?\/([^/]+\/[^/]+)\/(revision|tree|resolve)\/([^/]+)(?:\/(.+))?$/;
    const [, repo, action, revision, name] = (route.exec(url.pathname) ?? []).map((s) => s && decodeURIComponent(s));
    const commit = this.refs.get(revision) ?? revision;
    const files = this.#commits.get(commit);
    const bytes = files?.[name];
    const isRedirected = bytes !== undefined && host === "hub" && isLarge(name);
    const { range, authorization } = request.headers;
    const file = bytes && !isRedirected ? name : undefined;
    const visit = { host, path: url.pathname, file, range, authorization, atMs: performance.now() };
    this.visits.push(visit);
    if (this.fault?.(visit, response, bytes ?? Buffer.alloc(0))) return;

    const send = (status: number, headers: Record<string, string>, body: string | Buffer = ""): void =>
      void response.writeHead(status, headers).end(body);
    const isBarred = host === "hub" && this.token !== undefined && authorization !== `Bearer ${this.token}`;
    if (repo !== REPO) send(401, { "x-error-message": "Invalid username or password." });
    else if (!files) send(404, { "x-error-code": "RevisionNotFound" });
    else if (action === "revision") send(200, {}, JSON.stringify({ sha: commit }));
    else if (action === "tree") {
      const listed = new Map<string, object>();
      for (const [path, data] of Object.entries(files)) {
        const folder = /^(\w+)\/[^/]+$/.exec(path)?.[1];
        if (folder === name) listed.set(path, entryOf(path, data));
        else if (!name) listed.set(folder as string, { type: "directory", path: folder });
      }
      const entries = [...listed.values(), ...(name ? [] : this.extraEntries)];
      const start = Number(url.searchParams.get("cursor"));
      const end = start + PAGE_ENTRIES;
      // As from a mirror that passes on the link of the hub behind it.
      const next = `<${this.storage}${url.pathname}?cursor=${end}>; rel="next"`;
      send(200, end < entries.length ? { link: next } : {}, JSON.stringify(entries.slice(start, end)));
    } else if (isBarred) send(authorization ? 403 : 401, { "x-error-code": "GatedRepo" });
    else if (!bytes) send(404, { "x-error-code": "EntryNotFound" });
    else if (isRedirected) send(302, { location: this.storage + url.pathname });
    else if (!range) send(200, {}, bytes);
    else {
      const from = Number(/\d+/.exec(range)?.[0]);
      send(206, { "content-range": `bytes ${from}-${bytes.length - 1}/${bytes.length}` }, bytes.subarray(from));
    }
  }
}

/** A proxy that passes plain requests on to `hub`, and refuses tunnels. Gives its host, and what it was asked. */
export async function startProxy(hub: MockHub): Promise<{ host: string; requests: IncomingMessage[] }> {
  const requests: IncomingMessage[] = [];
  const server = createServer((incoming, response) => {
    requests.push(incoming);
    const url = new URL(incoming.url ?? "");
    if (![hub.endpoint, hub.storage].includes(url.origin)) return void response.writeHead(502).end();
    get(url, { headers: incoming.headers }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode ?? 502, answer.headers)),
    );
  });
  server.on("connect", (incoming, socket) => {
    requests.push(incoming);
    socket.end("HTTP/1.1 407 Proxy Authentication Required\r\n\r\n");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return { host: `127.0.0.1:${(server.address() as AddressInfo).port}`, requests };
}

/** Answers with the next `count` bytes of what was asked for, and then hangs or drops the connection. */
export function sendPart(count: number, then: "hang" | "drop"): Fault {
  return ({ range }, response, bytes) => {
    const from = Number(/\d+/.exec(range ?? "0")?.[0]);
    const rangeHeader = range ? { "content-range": `bytes ${from}-${bytes.length - 1}/${bytes.length}` } : {};
    response.writeHead(range ? 206 : 200, { "content-length": bytes.length - from, ...rangeHeader });
    response.write(bytes.subarray(from, from + count));
    // The client discards what it has not yet handed over when a connection breaks.
    if (then === "drop") setTimeout(() => response.destroy(), 150);
    return true;
  };
}

/** Applies `fault` to the first `times` requests for a file's bytes. */
export function onFile(file: string, fault: Fault, times = 1): Fault {
  let count = 0;
  return (visit, ...rest) => visit.file === file && count++ < times && fault(visit, ...rest);
}

function isLarge(name: string): boolean {
  return /\.(safetensors|bin|model)$/.test(name);
}

function entryOf(path: string, bytes: Buffer): object {
  const size = bytes.length;
  const gitId = (blob: Buffer): string => createHash("sha1").update(`blob ${blob.length}\0`).update(blob).digest("hex");
  if (!isLarge(path)) return { type: "file", path, size, oid: gitId(bytes) };
  const oid = createHash("sha256").update(bytes).digest("hex");
  return { type: "file", path, size, oid: gitId(Buffer.from(`pointer to ${oid}`)), lfs: { oid, size } };
}
