// The time from Ctrl-C to the end of the process.
import { setTimeout as sleep } from "node:timers/promises";
import { table } from "../../packages/diagnostics/src/format.ts";
import { runArguments, scratchFolder, start, writeCheckpoint } from "../drives/k3.ts";

const PROMPT_TOKENS = 2048;
const INTERRUPTED = 130;
/** Each stage is known by the line that announces it, and the line that comes after it. */
const STAGES = [
  { name: "Loading the trunk", begins: "Memory: up to", ends: "Reading the prompt", delaysMs: [500] },
  {
    name: `A prompt of ${PROMPT_TOKENS} tokens`,
    begins: "Reading the prompt",
    ends: "Tokens:",
    delaysMs: [1500, 6000],
  },
];

async function exitMs(model: string, stage: (typeof STAGES)[number], delayMs: number): Promise<number> {
  const { child, outcome } = start([...runArguments(model, PROMPT_TOKENS, 1), "--cache", "0"]);
  const begun = new Promise<void>((resolve) => {
    child.stderr?.on("data", (text: string) => text.includes(stage.begins) && resolve());
  });
  await Promise.race([begun.then(() => sleep(delayMs)), outcome]);
  const startMs = performance.now();
  child.kill("SIGINT");
  const { status, stderr } = await outcome;
  if (status === INTERRUPTED && !stderr.includes(stage.ends)) return performance.now() - startMs;
  throw new Error(`Expected to interrupt "${stage.name}" after ${delayMs} ms, found status ${status} and:\n${stderr}`);
}

export async function interrupt({ wide }: { wide?: string }): Promise<string> {
  using scratch = scratchFolder();
  const model = wide ?? (await writeCheckpoint(scratch.path, "--preset release --sparse layers=4 experts=192"));
  const rows = [];
  for (const stage of STAGES) {
    for (const delayMs of stage.delaysMs) {
      rows.push([stage.name, `${delayMs / 1000}`, (await exitMs(model, stage, delayMs)).toFixed(0)]);
    }
  }
  const weights = wide ? "The checkpoint given by `--wide`." : "Four layers at the release's widths, in sparse files.";
  return `${weights}\n\n${table(["During", "Signal after, s", "Exit after a further, ms"], rows)}`;
}
