// The vision tower is a store of its own, so it has its own checksums.
import { type Verification, type VerifyOptions, verify } from "@k3-engine/expert-store";
import { ModelFiles, type ModelInfo } from "./model-info.ts";
import { towerLayout } from "./models/tower-config.ts";

export async function verifyWeights(info: ModelInfo, options: VerifyOptions): Promise<Verification> {
  const text = await verify(info.folder, info.layout, options);
  const tower = await verifyTower(info, options);
  if (!tower) return text;
  return {
    ...text,
    bytesChecked: text.bytesChecked + tower.bytesChecked,
    bytesRecorded: text.bytesRecorded + tower.bytesRecorded,
    damaged: [...text.damaged, ...tower.damaged],
  };
}

/** Text runs without the tower, so one that cannot be opened is only a warning. */
export async function verifyTower(
  info: ModelInfo,
  options: Omit<VerifyOptions, "drives">,
): Promise<Verification | undefined> {
  if (!info.hasVision) return undefined;
  const { reset, matchesHub, signal, onWarning } = options;
  try {
    return await verify(info.folder, towerLayout(ModelFiles.of(info).tower), { reset, matchesHub, signal });
  } catch (error) {
    signal?.throwIfAborted();
    onWarning?.(`The vision tower was not checked. ${(error as Error).message}`);
    return undefined;
  }
}

/** For a command that checks weights on the way to something else. */
export function warnOfDamage(verification: Verification | undefined, onWarning?: (message: string) => void): void {
  const first = verification?.damaged[0];
  if (first) onWarning?.(`${first.path} fails the checksums recorded earlier. Run \`k3 verify\`.`);
}
