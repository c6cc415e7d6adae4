// The model to plan for, whether or not its weights are there.
import { readdir } from "node:fs/promises";
import { metadataFolder } from "@k3-engine/expert-store/internal";
import { inspectModel, type ModelInfo } from "@k3-engine/moe-runtime";

export async function openSubject(folder: string, context?: number): Promise<{ info: ModelInfo; hasWeights: boolean }> {
  const info = await inspectModel(folder, { context });
  const isInstall = (await metadataFolder(folder)) !== folder;
  return { info, hasWeights: isInstall || (await readdir(folder)).some((name) => name.endsWith(".safetensors")) };
}
