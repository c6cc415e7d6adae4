// The page's calls to its server, and the status that it polls.
import type { PageStatus, Sample } from "../src/http/page-data.ts";
import { changed } from "./changes.ts";

const POLL_MS = 1000;
const SHOWN_SAMPLES = 300;

/** The server answered, with an error. Any other error means that it was not reached. */
export class Refusal extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export const server = {
  status: undefined as PageStatus | undefined,
  samples: [] as readonly Sample[],
  /** Why the page has no status now. */
  trouble: undefined as string | undefined,
  needsKey: false,
  /** Kept until the tab closes. */
  key: sessionStorage.getItem("key"),
};

export function setKey(key: string): void {
  sessionStorage.setItem("key", key);
  Object.assign(server, { key, needsKey: false });
  changed();
}

export const sleep = (ms: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, ms));

/** While the key is wrong, it waits for another. */
export async function call<T>(method: string, path: string, body?: Blob): Promise<T> {
  for (;;) {
    while (server.needsKey) await sleep(50);
    const { key } = server;
    const headers = key ? { Authorization: `Bearer ${key}` } : undefined;
    // A phone that wakes up may hold a connection that is long dead.
    const signal = body ? undefined : AbortSignal.timeout(20_000);
    const response = await fetch(`page/${path}`, { method, headers, body, signal });
    if (response.ok) return await response.json();
    if (response.status !== 401) throw new Refusal(response.status, (await response.json()).error.message);
    server.needsKey ||= key === server.key;
    changed();
  }
}

export async function watchStatus(): Promise<never> {
  for (; ; await sleep(POLL_MS)) {
    if (document.hidden && server.status) continue;
    try {
      const status = await call<PageStatus>("GET", `status?after=${server.samples.at(-1)?.ms ?? 0}`);
      const samples = [...server.samples, ...status.samples].slice(-SHOWN_SAMPLES);
      Object.assign(server, { status, samples, trouble: undefined });
    } catch (error) {
      server.trouble = error instanceof Refusal ? error.message : "The server does not answer. Trying again…";
    }
    changed();
  }
}
