import { forecast } from "@k3-engine/diagnostics";
import { type BatchPreview, type PreviewOptions, previewBatch, type Workload } from "@k3-engine/server";
import { describePlan, optionsOf } from "../engine/load.ts";
import type { EngineFlags } from "../flags/engine.ts";
import { withFlags } from "../io/messages.ts";
import { duration, note, print, timeRange } from "../io/status.ts";

const REPLIES = {
  output: "going by the answers so far",
  earlierRun: "going by the last run of this file",
  nothing: "as nothing is known of the replies yet",
};
const PACES = { earlierRun: "the pace of an earlier run", estimate: "the pace that k3 doctor estimates" };

export async function dryRun(
  options: PreviewOptions & { signal: AbortSignal },
  flags: EngineFlags & { queue?: unknown; onDone?: string },
): Promise<void> {
  const engine = { ...optionsOf(flags, options.signal), backend: flags.backend, context: flags.context };
  const onThisMachine = (workload: Workload) => forecast(options.info.folder, { ...engine, ...workload });
  const preview = await previewBatch({ ...options, forecast: flags.queue ? undefined : onThisMachine });
  print(withFlags(describe(preview)));
  note(`This was a dry run: nothing was written${flags.onDone === undefined ? "" : ", and --on-done did not run"}.`);
  if (preview.failed > 0 || preview.refusal) process.exitCode = 1;
}

function describe(preview: BatchPreview): string {
  const { jobs, pending, failed, promptTokens, replyTokens, repliesFrom, plan, refusal, seconds, paceFrom } = preview;
  const counts = `Jobs: ${jobs}. To answer: ${pending}. Faulty: ${failed}. Done earlier: ${jobs - pending - failed}.`;
  if (pending === 0) return counts;
  const [prompt, low, high, most] = [promptTokens, replyTokens.low, replyTokens.high, replyTokens.most].map((count) =>
    count.toLocaleString("en"),
  );
  const worst =
    seconds && high !== most ? ` Up to ${duration(Math.ceil(seconds.most))} if all reach their limits.` : "";
  const lines = [
    counts,
    `Tokens: ${prompt} to read, and ${low} to ${high} to write, ${REPLIES[repliesFrom]}. The limits allow ${most}.`,
    plan ? describePlan(plan) : refusal,
    seconds && paceFrom && `Time: ${timeRange(seconds)}, at ${PACES[paceFrom]}.${worst}`,
    !seconds && !refusal && "Time: unknown without an earlier run, or weights on this machine's drives.",
  ];
  return lines.filter(Boolean).join("\n");
}
