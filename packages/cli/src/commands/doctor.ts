import { diagnose, diagnosisToText } from "@k3-engine/diagnostics";
import { optionsOf } from "../engine/load.ts";
import type { EngineFlags } from "../flags/engine.ts";
import { withFlags } from "../io/messages.ts";
import { interruption } from "../io/process.ts";
import { Progress, print } from "../io/status.ts";
import { resolveModel } from "../model-name.ts";

export async function doctor(name: string | undefined, flags: EngineFlags & { json?: boolean }): Promise<void> {
  const signal = interruption();
  const folder = name === undefined ? undefined : await resolveModel(name, { skipWeights: true, signal });
  using _progress = new Progress("Examining");
  const diagnosis = await diagnose(folder, { ...optionsOf(flags, signal), name, context: flags.context });
  const named = (_: string, value: unknown): unknown => (typeof value === "string" ? withFlags(value) : value);
  print(flags.json ? JSON.stringify(diagnosis, named) : withFlags(diagnosisToText(diagnosis)));
}
