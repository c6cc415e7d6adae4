import { diagnose, diagnosisToText } from "@k3-engine/diagnostics";
import { optionsOf } from "../engine/load.ts";
import type { EngineFlags } from "../flags/engine.ts";
import { interruption } from "../io/process.ts";
import { Progress, print } from "../io/status.ts";
import { resolveModel } from "../model-name.ts";

export async function doctor(name: string | undefined, flags: EngineFlags & { json?: boolean }): Promise<void> {
  const signal = interruption();
  const folder = name === undefined ? undefined : await resolveModel(name, { skipWeights: true, signal });
  using _progress = new Progress("Examining");
  const diagnosis = await diagnose(folder, { ...optionsOf(flags, signal), name, context: flags.context });
  print(flags.json ? JSON.stringify(diagnosis) : diagnosisToText(diagnosis));
}
