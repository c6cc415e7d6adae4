// k3 doctor
import { expectFolder } from "../io/folder.ts";
import { interruption } from "../io/process.ts";
import { Progress } from "../io/status.ts";
import { resolveModel } from "../model-name.ts";
import { type Diagnosis, type DoctorFlags, diagnose } from "./diagnosis.ts";
import { openSubject } from "./subject.ts";
import { diagnosisToText } from "./wording.ts";

export async function doctor(model: string | undefined, flags: DoctorFlags & { json?: boolean }): Promise<void> {
  const signal = interruption();
  for (const folder of flags.drive ?? []) await expectFolder(folder);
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
