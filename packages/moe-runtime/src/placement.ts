// `k3 place` and `k3 verify` for a model by its folder or hub name.
import {
  forgetDrives,
  type PlaceOptions,
  type Plan,
  place,
  resolveModel,
  type Verification,
  type VerifyOptions,
} from "@k3-engine/expert-store";
import { bytesOf } from "./load-options.ts";
import { inspectModel } from "./model-info.ts";
import { verifyTower, verifyWeights, warnOfDamage } from "./verify.ts";

export interface PlaceModelOptions extends Omit<PlaceOptions, "drives"> {
  /** Folders to fill. `maxBytes` may be a size such as "800GB". */
  readonly drives?: readonly (string | { path: string; maxBytes?: number | string })[];
}

/** Copies a model's experts to further drives, and records its checksums. */
export async function placeModel(model: string, options: PlaceModelOptions = {}): Promise<Plan> {
  using info = await inspectModel(await resolveModel(model, { signal: options.signal }));
  const drives = options.drives?.map((drive) =>
    typeof drive === "string" ? { path: drive } : { path: drive.path, maxBytes: bytesOf(drive.maxBytes) as number },
  );
  let isDeclined = false;
  async function onPlan(plan: Plan): Promise<boolean> {
    isDeclined = (await options.onPlan?.(plan)) === false;
    return !isDeclined;
  }
  const plan = await place(info.folder, info.layout, { ...options, drives, onPlan });
  if (!options.dryRun && !isDeclined) warnOfDamage(await verifyTower(info, options), options.onWarning);
  return plan;
}

/** Checks every copy of a model's weights, and records the checksums that are missing. */
export async function verifyModel(model: string, options: VerifyOptions = {}): Promise<Verification> {
  using info = await inspectModel(await resolveModel(model, { signal: options.signal }));
  return await verifyWeights(info, options);
}

/** Later runs of a model no longer look for these folders. Their files stay. */
export async function forgetModelDrives(model: string, paths: readonly string[]): Promise<void> {
  using info = await inspectModel(await resolveModel(model));
  await forgetDrives(info.folder, info.layout, paths);
}
