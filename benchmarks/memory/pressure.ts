// k3 and a greedy program under one limit, which k3's plan has filled before the other starts.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { gigabytes, table } from "../../packages/diagnostics/src/format.ts";
import { report, runArguments, scratchFolder, writeCheckpoint } from "../drives/k3.ts";
import { memoryLimit } from "./cgroup.ts";

const LIMIT_BYTES = 1.5e9;
const REPLY_TOKENS = 2000;
/** 4 layers of 512 experts of 0.84 MB, which overflow the cache. */
const SIZES = "experts=512 expertInput=1024 expertWidth=512";
const NEIGHBOUR = fileURLToPath(new URL("neighbour.mjs", import.meta.url));

export async function pressure(): Promise<string> {
  using scratch = scratchFolder();
  const args = runArguments(await writeCheckpoint(scratch.path, SIZES), 64, REPLY_TOKENS);
  using limit = memoryLimit(LIMIT_BYTES);
  const logits = ["alone", "beside"].map((name) => join(scratch.path, `${name}.f32`));
  const alone = await report([...args, "--logits", logits[0]], limit.wrapper);
  const withNeighbour = [...limit.wrapper, process.execPath, NEIGHBOUR, `${LIMIT_BYTES}`];
  const beside = await report([...args, "--logits", logits[1]], withNeighbour);
  const [want, got] = logits.map((path) => readFileSync(path));
  if (want.length === 0 || !want.equals(got)) throw new Error("Expected the same logits, found others.");
  if (!/shrinks.*Neighbour: held.*grows back/s.test(beside.stderr)) {
    throw new Error(`Expected the cache to shrink and grow back, found:\n${beside.stderr}`);
  }
  const rows = Object.entries({ Alone: alone, "With the second program": beside }).map(([name, { stats }]) => [
    name,
    ...[stats.memory.plan.bytes.cache, stats.memory.peakBytes].map(gigabytes),
    `${stats.expertReads}`,
  ]);
  return (
    `${table(["Run", "Planned cache, GB", "Peak", "Expert reads"], rows)}\n\n` +
    `Both gave the same bits in ${alone.tokens.length} rows of logits. ${/Neighbour: .*/.exec(beside.stderr)?.[0]}`
  );
}
