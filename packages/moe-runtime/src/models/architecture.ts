import type { Stages } from "../pass/forward.ts";
import type { ModelWeights } from "../weights/model-weights.ts";
import type { Tower } from "./tower-config.ts";

/** A model file's whole job: declare the weights, and say what to compute with them. */
export interface Architecture<Layer = unknown, Output = unknown, Carried extends string = string>
  extends ModelWeights<Layer, Output>,
    Stages<Layer, Output, Carried> {
  /** Its vision tower, or else why it takes no images. */
  readonly tower?: Tower | string;
  readonly contextLimit: number;
  /** The sampling settings that the model's makers advise. */
  readonly sampling: { readonly temperature: number; readonly topP: number };
}
