// Keeps the answers of different weights or precisions out of one output.
import { quote } from "@k3-engine/expert-store/internal";
import type { Journal } from "./journal.ts";
import type { Output } from "./output.ts";
import type { JobRunner } from "./runner.ts";

/** As much as is known of this run's model. */
export interface ModelFacts {
  readonly modelName: string;
  readonly fingerprint?: string;
  readonly runner?: JobRunner;
}

/** Says what the output holds of another model, if anything. */
export function otherAnswers(output: Output, { modelName, fingerprint }: ModelFacts): string | undefined {
  for (const answer of output.written.values()) {
    if (answer.fingerprint && fingerprint && answer.fingerprint !== fingerprint) {
      return `answers of other weights or another precision (${quote(answer.fingerprint)}, not ${quote(fingerprint)})`;
    }
    if (!answer.fingerprint && answer.modelName && answer.modelName !== modelName) {
      return `answers of the model ${quote(answer.modelName)}, not ${quote(modelName)}`;
    }
  }
  return undefined;
}

/** Says what the journal holds of another model, if anything. */
export function otherTokens(journal: Journal, output: Output, { fingerprint, runner }: ModelFacts): string | undefined {
  const hasTokens = [...journal.jobs.values()].some(({ tokens }) => tokens.length > 0);
  if (journal.formerIdentity) {
    const hasWork = hasTokens || [...output.written.values()].some(({ succeeded }) => succeeded);
    const isOther = hasWork && runner && journal.formerIdentity !== runner.formerIdentity;
    return isOther ? "work that an earlier k3 began with other weights, precision, backend or queue" : undefined;
  }
  if (!hasTokens || !fingerprint || journal.fingerprint === fingerprint) return undefined;
  return `tokens of other weights or another precision (${quote(journal.fingerprint)}, not ${quote(fingerprint)})`;
}

export function expectSameModel(output: Output, journal: Journal, facts: ModelFacts): void {
  const answers = otherAnswers(output, facts);
  const found = answers ?? otherTokens(journal, output, facts);
  if (!found) return;
  throw new Error(
    `${answers ? output.path : journal.path} holds ${found}. Nothing was changed. Use the same model and \`exact\` as ` +
      "before, or name another output. `mixModels` keeps the finished answers and starts the others again.",
  );
}
