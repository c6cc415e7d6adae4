// k3 doctor
import { stat } from "node:fs/promises";
import { interruption } from "../io/process.ts";
import { Progress } from "../io/status.ts";
import { resolveModel } from "../model-name.ts";
import { type Diagnosis, type DoctorFlags, diagnose } from "./diagnosis.ts";
import { openSubject } from "./subject.ts";
import { diagnosisToText } from "./wording.ts";

export async function doctor(model: string | undefined, flags: DoctorFlags & { json?: boolean }): Promise<void> {
  const signal = interruption();
  for (const folder of flags.drive ?? []) {
    if (!(await stat(folder).catch(() => undefined))?.isDirectory()) {
      throw new Error(`Expected a folder at ${folder}, and found none. Check that its drive is mounted.`);
    }
  }
  const folder = model === undefined ? undefined : await resolveModel(model, { skipWeights: true, signal });
  let diagnosis: Diagnosis;
  {
    using _progress = new Progress("Examining");
    const opened = folder === undefined ? undefined : await openSubject(folder, flags.context);
    using info = opened?.info;
    const subject = { name: model ?? "Kimi K3 as released", folder, info, hasWeights: opened?.hasWeights ?? false };
    diagnosis = await diagnose(subject, flags, signal);
  }
  signal.throwIfAborted();
  console.log(flags.json ? JSON.stringify(diagnosis) : diagnosisToText(diagnosis));
}
