import { once } from "node:events";
import type { Model } from "@k3-engine/moe-runtime";
import { serve as listen, type ServeOptions } from "@k3-engine/server";
import { expectTokenizer, inspect, load, serviceTokens } from "../engine/load.ts";
import type { EngineFlags } from "../flags/engine.ts";
import { interruption } from "../io/process.ts";
import { log, note, warn } from "../io/status.ts";
import { servedName } from "../model-name.ts";

interface ServeFlags extends EngineFlags, ServeOptions {
  readonly uploads?: string;
  readonly allowHost?: string[];
  readonly allowOrigin?: string[];
}

export async function serve(source: string, flags: ServeFlags): Promise<void> {
  const signal = interruption();
  const { port, host, apiKey, maxTokens, maxSide, maxRequests } = flags;
  let provide: (model: Model) => void = () => {};
  const loading = new Promise<Model>((resolve) => {
    provide = resolve;
  });
  // The port is taken first, so that a clash shows before a download or the trunk, which take minutes.
  await using server = await listen(loading, {
    modelName: servedName(source),
    ...{ port, host, apiKey, maxTokens, maxSide, maxRequests },
    allowedHosts: flags.allowHost,
    allowedOrigins: flags.allowOrigin,
    uploadFolder: flags.uploads,
    onLog: log,
    onWarning: warn,
  });
  using info = await inspect(source, flags, signal);
  expectTokenizer(info);
  await using model = await load(info, flags, signal, serviceTokens(info, maxRequests));
  provide(model);

  console.log(`${server.url}/v1`);
  note(`Ready. Give that base URL to an OpenAI client, or open ${server.url} in a browser. Ctrl-C stops the server.`);
  if (!signal.aborted) await once(signal, "abort");
  // Before the model goes, so that clients hear the true reason.
  await server[Symbol.asyncDispose]();
}
