// The environment variables and folders that the hub's own clients use.
import { readFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { CheckpointError, quote } from "../checkpoint-error.ts";

export interface HubSettings {
  /** Without a slash at the end. */
  readonly endpoint: string;
  readonly token: string | undefined;
  readonly cache: string;
  readonly isOffline: boolean;
  /** A connection that sends nothing for this long is given up. */
  readonly silenceMs: number;
  /** The wait after a first failure. It doubles with each further one. */
  readonly retryMs: number;
  /** How long a download that has begun waits, in all, for its next byte. */
  readonly patienceMs: number;
}

const DEFAULT_SILENCE_SECONDS = 30;
const MAX_SILENCE_SECONDS = 3600;

export async function hubSettings(env: NodeJS.ProcessEnv = process.env): Promise<HubSettings> {
  const path = (text: string): string => resolve(text.replace(/^~(?=\/|$)/, homedir));
  const home = path(env.HF_HOME || join(env.XDG_CACHE_HOME || "~/.cache", "huggingface"));
  const stored = await readFile(path(env.HF_TOKEN_PATH || join(home, "token")), "utf8").catch(() => "");
  const token = env.HF_TOKEN?.trim() || env.HUGGING_FACE_HUB_TOKEN?.trim() || stored.trim() || undefined;
  const isOn = (value = ""): boolean => /^(1|on|yes|true)$/i.test(value);
  const seconds = Number(env.HF_HUB_DOWNLOAD_TIMEOUT);
  return {
    endpoint: (env.HF_ENDPOINT || "https://huggingface.co").replace(/\/+$/, ""),
    token: isOn(env.HF_HUB_DISABLE_IMPLICIT_TOKEN) ? undefined : token,
    cache: path(env.HF_HUB_CACHE || env.HUGGINGFACE_HUB_CACHE || join(home, "hub")),
    isOffline: isOn(env.HF_HUB_OFFLINE || env.TRANSFORMERS_OFFLINE),
    silenceMs: 1000 * (seconds > 0 ? Math.min(seconds, MAX_SILENCE_SECONDS) : DEFAULT_SILENCE_SECONDS),
    retryMs: 500,
    patienceMs: 24 * 3_600_000,
  };
}

/** Checked only when the network is needed, so that a cached model opens whatever these hold. */
export function expectUsable({ endpoint, token }: HubSettings): void {
  const url = URL.canParse(endpoint) ? new URL(endpoint) : undefined;
  if (url?.username || url?.password) {
    throw new CheckpointError("Expected HF_ENDPOINT without a user name or password. Put the token in HF_TOKEN.");
  }
  if (url?.protocol !== "https:" && url?.protocol !== "http:") {
    throw new CheckpointError(`Expected HF_ENDPOINT to start with https://, found ${quote(endpoint)}. Correct it.`);
  }
  // The HTTP client might quote the token in its own error.
  if (token !== undefined && !/^[!-~]+$/.test(token)) {
    throw new CheckpointError("Expected the hub token to be one word of ASCII. Correct HF_TOKEN or the token file.");
  }
}

/** Where `pull` puts a model that is given no folder. It may not exist yet. */
export async function downloadFolder(): Promise<string> {
  return (await hubSettings()).cache;
}
