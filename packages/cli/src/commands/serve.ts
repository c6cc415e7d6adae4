import { once } from "node:events";
import { inspectModel, type Model } from "@k3-engine/moe-runtime";
import { serve as listen } from "@k3-engine/server";
import { load, openBackend } from "../engine/load.ts";
import type { EngineFlags } from "../flags/shared.ts";
import { interruption } from "../io/process.ts";
import { note, warn } from "../io/status.ts";
import { resolveModel, servedName } from "../model-name.ts";

interface ServeFlags extends EngineFlags {
  readonly port?: number;
  readonly host?: string;
  readonly apiKey?: string;
  readonly maxTokens?: number;
  readonly maxRequests?: number;
  readonly allowHost?: string[];
  readonly allowOrigin?: string[];
}

/** The prompts that arrive together share one sweep over the experts, up to this many tokens in all. */
const PLANNED_TOKENS = { prompt: 8192, total: 16_384 };

export async function serve(source: string, flags: ServeFlags): Promise<void> {
  const signal = interruption();
  const { port, host, apiKey, maxTokens, maxRequests, allowHost: allowedHosts, allowOrigin: allowedOrigins } = flags;
  let provide: (model: Model) => void = () => {};
  const loading = new Promise<Model>((resolve) => {
    provide = resolve;
  });
  // The port is taken first, so that a clash shows before a download or the trunk, which take minutes.
  await using server = await listen(loading, {
    modelName: servedName(source),
    ...{ port, host, apiKey, maxTokens, maxRequests, allowedHosts, allowedOrigins },
    onLog: (line) => note(`${new Date().toISOString()} ${line}`),
    onWarning: warn,
  });
  using info = await inspectModel(await resolveModel(source, { signal }), { context: flags.context });
  if (!info.hasTokenizer) throw new Error(`${source} has no tokenizer, and a server needs one. Add its files.`);
  await using backend = await openBackend(flags, signal);
  await using model = await load(info, backend, flags, signal, PLANNED_TOKENS);
  provide(model);

  console.log(`${server.url}/v1`);
  note("Ready. Give that base URL to an OpenAI client. Ctrl-C stops the server.");
  if (!signal.aborted) await once(signal, "abort");
  // Before the model goes, so that clients hear the true reason.
  await server[Symbol.asyncDispose]();
}
