// neighbour.mjs LIMIT_BYTES COMMAND...: starts the command and waits until it holds most of the limit. Then it takes a
// third of the limit, as fast as it can, for five seconds. It is plain JavaScript, so that no compiler shares the limit.
import { execFileSync, spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

const [limitBytes, command, ...args] = process.argv.slice(2);
const child = spawn(command, args, { stdio: "inherit" });
child.on("exit", (status) => process.exit(status ?? 137));
const heldBytes = () => 1024 * /^VmRSS:\s+(\d+)/m.exec(readFileSync(`/proc/${child.pid}/status`, "utf8"))?.[1];
while (!(heldBytes() > 0.8 * limitBytes)) await sleep(100);

const [before, bytes] = [heldBytes(), Math.ceil(limitBytes / 3)];
const hold = `const start = performance.now(); globalThis.held = Buffer.alloc(${bytes}, 1);
  const ms = Math.round(performance.now() - start);
  setTimeout(() => console.error("Neighbour: held ${bytes / 1e6} MB, filled in " + ms + " ms while k3 had ${Math.round(before / 1e6)} MB."), 5000);`;
execFileSync(process.execPath, ["-e", hold], { stdio: "inherit" });
