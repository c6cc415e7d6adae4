import { createHash } from "node:crypto";
import { readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { scratchFolder } from "../../../../tools/test-data.ts";
import { type Fault, MockHub, REPO } from "./mock-hub.test-support.ts";
import type { Pulled, PullOptions } from "./options.ts";
import { pullWith } from "./pull.ts";
import type { HubSettings } from "./settings.ts";

export const noise = (seed: string): Buffer => createHash("shake128", { outputLength: 100_000 }).update(seed).digest();
export const [A, B, C]: string[] = [1, 2, 3].map((n) => `model-0000${n}-of-00003.safetensors`);
export const SMALL: Record<string, Buffer> = {
  LICENSE: Buffer.from("Terms"),
  "config.json": Buffer.from("{}"),
  "model.safetensors.index.json": Buffer.from(JSON.stringify({ weight_map: { a: A, b: B, c: C } })),
  "tokenizer.json": Buffer.from("{ }"),
};
export const NEEDED: Record<string, Buffer> = { ...SMALL, [A]: noise("a"), [B]: noise("b"), [C]: noise("c") };
const UNWANTED = [
  "modeling.py",
  "license_check.py",
  "pytorch_model.bin",
  "consolidated.safetensors",
  "model-00001-of-00002.safetensors",
  "x/config.json",
  "original/model.safetensors",
  "metal/model.bin",
];

interface Scene {
  hub: MockHub;
  root: string;
  folder: string;
  cached: string;
  pull(options?: PullOptions, changes?: Partial<HubSettings>, repo?: string): Promise<Pulled>;
}

export async function setUp(): Promise<Scene> {
  const hub = await MockHub.start({ ...NEEDED, ...Object.fromEntries(UNWANTED.map((name) => [name, noise(name)])) });
  const root = realpathSync(scratchFolder());
  const [folder, cache] = [join(root, "model"), join(root, "cache")];
  const settings = {
    endpoint: hub.endpoint,
    token: undefined,
    cache,
    isOffline: false,
    silenceMs: 20_000,
    retryMs: 1,
    patienceMs: 200,
  };
  const pull: Scene["pull"] = (options = {}, changes = {}, repo = REPO) =>
    pullWith({ ...settings, ...changes }, repo, { folder, ...options });
  return { hub, root, folder, pull, cached: join(cache, "models--acme--model") };
}

export function expectWhole(folder: string, files: Record<string, Buffer> = NEEDED): void {
  const names = readdirSync(folder, { recursive: true, encoding: "utf8" }).filter(
    (name) => name !== "k3-pull.json" && statSync(join(folder, name)).isFile(),
  );
  expect(names.sort()).toEqual(Object.keys(files).sort());
  for (const name of names) expect(readFileSync(join(folder, name)).equals(files[name]), name).toBe(true);
}

export function answer(status: number, headers = {}, body: string | Buffer = ""): Fault {
  return (_, response) => Boolean(response.writeHead(status, headers).end(body));
}
