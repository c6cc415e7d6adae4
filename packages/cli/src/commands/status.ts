import { type RunningTask, runningTasks } from "@k3-engine/expert-store";
import prettyBytes from "pretty-bytes";
import { duration, print, timeRange } from "../io/status.ts";

export async function status({ json }: { json?: boolean }): Promise<void> {
  const all = await runningTasks();
  // A batch or a server says more than its model does, once that is loaded.
  const tasks = all.filter(
    ({ kind, pid, bytes }) => kind !== "model" || bytes || !all.some((t) => t.pid === pid && t.kind !== kind),
  );
  print(json ? JSON.stringify(tasks) : tasks.map(describe).join("\n") || "Nothing is running.");
}

function describe(task: RunningTask): string {
  const { kind, subject, pid, since, step, jobs, bytes, requests, tokensPerSecond, bytesPerSecond, secondsLeft } = task;
  const facts = [
    step,
    jobs && `${jobs.done} of ${jobs.total} jobs done`,
    bytes && `${prettyBytes(bytes.done)} of ${prettyBytes(bytes.total)}`,
    requests !== undefined && `${requests} open request${requests === 1 ? "" : "s"}`,
    tokensPerSecond !== undefined && `${tokensPerSecond} tokens a second`,
    bytesPerSecond !== undefined && `${prettyBytes(bytesPerSecond)}/s`,
    secondsLeft && `${timeRange(secondsLeft)} left`,
  ];
  const age = duration(Math.max(1, Math.round((Date.now() - Date.parse(since)) / 1000) || 0));
  return `${kind} ${subject} (process ${pid}, for ${age})\n  ${facts.filter(Boolean).join(", ")}`;
}
