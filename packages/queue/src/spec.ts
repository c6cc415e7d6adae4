// What a batch and a worker must agree on. It names the queue, so no worker sees a job for another model.
import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { CheckpointError } from "@k3-engine/expert-store";
import { metadataFolder } from "@k3-engine/expert-store/internal";
import { identifyModel, type ModelInfo } from "@k3-engine/moe-runtime";
import { z } from "zod";
import type { QueueOptions } from "./options.ts";
import { VERSION } from "./stored.ts";

const SMALL_FILES = [
  "config.json",
  "generation_config.json",
  "tokenizer_config.json",
  "tokenizer.json",
  "tiktoken.model",
  "chat_template.jinja",
  "additional_chat_templates/tool_use.jinja",
];

export const specSchema = z.object({
  version: z.int(),
  /** A digest of the config and the tokenizer. */
  files: z.string(),
  /** Of the weights and the precision. Absent on a machine that has only the small files. */
  fingerprint: z.string().optional(),
  /** The name that version 1 gave this queue. */
  formerName: z.string().optional(),
  exact: z.boolean(),
  context: z.int(),
});
export type QueueSpec = z.infer<typeof specSchema>;

export async function specOf(info: ModelInfo, { exact = false, drives }: QueueOptions): Promise<QueueSpec> {
  const folder = await metadataFolder(info.folder);
  const hash = createHash("sha256");
  for (const name of SMALL_FILES.filter((name) => existsSync(join(folder, name)))) {
    hash.update(name).update(await readFile(join(folder, name)));
  }
  const model = await identifyModel(info, { exact, drives }).catch(async (error) => {
    const hasShards = folder !== info.folder || (await readdir(folder)).some((name) => name.endsWith(".safetensors"));
    if (hasShards || drives?.length || !(error instanceof CheckpointError)) throw error;
    return undefined;
  });
  const [files, context] = [hash.digest("hex").slice(0, 16), info.contextLimit];
  const formerName =
    model?.formerWeights && `v1-${files}-${model.formerWeights}-${exact ? "exact" : "int8"}-${context}`;
  return { version: VERSION, files, fingerprint: model?.fingerprint, formerName, exact, context };
}

export function queueNameOf({ version, files, fingerprint, context }: QueueSpec): string {
  return `v${version}-${files}-${fingerprint}-${context}`;
}

/** Why a worker cannot serve a batch, to follow "a worker". Undefined if it can. */
export function mismatch(batch: QueueSpec, worker: Partial<QueueSpec>): string | undefined {
  if (worker.version !== batch.version) return "runs another version of k3";
  if (worker.files !== batch.files) return "has another model or tokenizer";
  if (worker.exact !== batch.exact) return `runs ${worker.exact ? "with" : "without"} \`exact\``;
  if (batch.fingerprint !== undefined && worker.fingerprint !== batch.fingerprint) return "has other weights";
  if (worker.context !== batch.context) return `has \`context\` ${worker.context}, not ${batch.context}`;
  return undefined;
}
