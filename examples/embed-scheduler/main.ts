// Usage: pnpm tsx examples/embed-scheduler/main.ts [--lose-mirror] FOLDER...
import { mkdtemp, rm, truncate, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { parseArgs } from "node:util";
import { NativeDrive, Scheduler } from "@k3-engine/io-scheduler";
import { forward } from "./engine.ts";
import { buildFile, VOCABULARY } from "./toy-model.ts";

const TOKENS = 16;
const mirrors: { drive: NativeDrive; path: string }[] = [];

async function main(): Promise<void> {
  const options = { "lose-mirror": { type: "boolean" } } as const;
  const { values, positionals: folders } = parseArgs({ options, allowPositionals: true });
  if (folders.length === 0) throw new Error("Expected one or more folders to mirror the toy model in, got none.");

  const { bytes, checksums } = buildFile();
  for (const name of folders) {
    const path = join(await mkdtemp(join(name, "toy-moe-")), "experts.bin");
    mirrors.push({ path, drive: new NativeDrive({ name, threads: 32 }) });
    await writeFile(path, bytes);
  }

  const scheduler = new Scheduler({ drives: mirrors.map(({ drive }) => drive) });
  scheduler.on("badCopy", ({ error }) => console.error(`bad copy: ${error.message}`));
  scheduler.on("driveDown", ({ drive, reason }) => console.error(`${drive.name} is down: ${reason}`));
  scheduler.on("driveUp", ({ drive }) => console.error(`${drive.name} is back`));
  const servedBytes = { demand: 0, prefetch: 0, probe: 0 };
  scheduler.on("piece", ({ priority, byteLength, failed }) => {
    if (!failed) servedBytes[priority] += byteLength;
  });

  try {
    const tokens = [1];
    while (tokens.length <= TOKENS) {
      if (values["lose-mirror"] && tokens.length === TOKENS / 2) {
        // Emptied rather than removed, because a file that is open stays readable after its removal.
        const loads = scheduler.stats().map(({ bytesRead }) => bytesRead);
        await truncate(mirrors[loads.indexOf(Math.max(...loads))].path);
      }
      // The toy has no attention. Mixing in the position keeps it from repeating itself.
      const input = (tokens[tokens.length - 1] + tokens.length) % VOCABULARY;
      tokens.push(await forward(scheduler, { mirrors, checksums }, input));
    }
    console.log(tokens.slice(1).join(" "));
    const mb = (byteCount: number): string => `${(byteCount / 1e6).toFixed(1)} MB`;
    console.error(`${mb(servedBytes.demand)} read on demand, ${mb(servedBytes.prefetch)} ahead`);
    for (const { drive, state, bytesRead } of scheduler.stats())
      console.error(`${drive.name}: ${state}, ${mb(bytesRead)}`);
  } finally {
    scheduler.close();
  }
}

await main().catch((error: Error) => {
  console.error(error.message);
  process.exitCode = 1;
});
for (const { drive, path } of mirrors) {
  drive.close();
  await rm(dirname(path), { recursive: true });
}
