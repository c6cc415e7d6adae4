// Rounds of concurrent clients against `k3 serve demo`: are the answers right, and is the server's memory flat?
import assert from "node:assert/strict";
import { fork } from "node:child_process";
import { once } from "node:events";
import type { Readable } from "node:stream";
import { setTimeout } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";

const CLIENTS = 200;
const { values, positionals } = parseArgs({
  options: { rounds: { type: "string", default: "10" } },
  allowPositionals: true,
});

/** Runs in the server's process. A second collection takes what the first one's finalizers let go. */
const PROBE = `process.on("message", () => {
  gc();
  setTimeout(() => { gc(); process.send(process.memoryUsage()); }, 100);
});`;
const bin = fileURLToPath(new URL("../../packages/cli/bin/k3.js", import.meta.url));
const server = fork(bin, ["serve", "demo", "--port", "0", ...positionals], {
  execArgv: ["--expose-gc", "--import", `data:text/javascript,${encodeURIComponent(PROBE)}`],
  stdio: ["ignore", "pipe", "ignore", "ipc"],
});
server.on("exit", (status) => assert(server.killed, `The server ended with status ${status}. Run it by itself.`));
process.on("exit", () => server.kill());
const base = String((await once(server.stdout as Readable, "data"))[0]).trim();

function ask(client: number, stream: boolean, signal?: AbortSignal): Promise<Response> {
  const body = { prompt: `Chapter ${client}. It was`, seed: client, max_tokens: 12, stream };
  return fetch(`${base}/completions`, { method: "POST", body: JSON.stringify(body), signal });
}

async function textOf(response: Response, stream: boolean): Promise<string> {
  const body = await response.text();
  assert.equal(response.status, 200, body);
  const parts = stream ? (body.match(/(?<=^data: )\{.*/gm) ?? []) : [body];
  return parts.map((part) => JSON.parse(part).choices[0].text).join("");
}

/** One client in five leaves: some before any token, some after their first. Who does changes with the round. */
async function visit(client: number, round: number): Promise<"same" | "refused" | "left"> {
  const turn = (client + round) % 10;
  const stream = turn < 5;
  const leaving = new AbortController();
  const response = await ask(client, stream, leaving.signal);
  if (response.status === 429) {
    assert.match(await response.text(), /queue_full/);
    return "refused";
  }
  if (turn >= 2) {
    assert.equal(await textOf(response, stream), solo[client], `Client ${client} got another answer than alone.`);
    return "same";
  }
  if (turn === 1) for await (const part of response.body ?? []) if (Buffer.from(part).includes("data:")) break;
  leaving.abort();
  return "left";
}

const solo: string[] = [];
for (let client = 0; client < CLIENTS; client++) solo.push(await textOf(await ask(client, false), false));

console.log("| Round | Equal to solo | 429 | Left | Resident, MB | Live heap, MB | Outside the heap, MB |");
console.log(`|${" ---: |".repeat(7)}`);
for (let round = 1; round <= Number(values.rounds); round++) {
  const outcomes = await Promise.all(solo.map((_, client) => visit(client, round)));
  while (!(await (await fetch(new URL("/health", base))).text()).includes('"idle"')) await setTimeout(50);
  server.send("measure");
  const [{ rss, heapUsed, external }] = await once(server, "message");
  const counts = ["same", "refused", "left"].map((kind) => outcomes.filter((outcome) => outcome === kind).length);
  const megabytes = [rss, heapUsed, external].map((bytes) => (bytes / 1e6).toFixed(1));
  console.log(`| ${[round, ...counts, ...megabytes].join(" | ")} |`);
}
server.kill();
