// A night's job on a real model, with all that can happen to it. See README.md.
import assert from "node:assert/strict";
import { existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { table } from "../../packages/diagnostics/src/format.ts";
import { chatJob, comparable, seeded } from "../../packages/server/src/jobs/jobs.test-support.ts";
import { type Outcome, scratchFolder, start } from "../drives/k3.ts";

const MODEL = "ibm-granite/granite-3.1-1b-a400m-instruct";
const INVOICES = 20;
const [LOW_LIMIT, LIMIT] = [12, 96];
const SELLERS = ["Alder Tools", "Birch Paper", "Cedar Freight", "Dune Coffee", "Elm Print"];
const GOODS = ["drill bits", "reams", "pallets", "sacks", "posters"];

/** Sampled without a seed, so that the answers show any change of the seed that the batch gives them. */
function invoiceJobs(seed: number): string {
  const random = seeded(seed);
  return Array.from({ length: INVOICES }, (_, at) => {
    const [kind, count, price] = [random(SELLERS.length), 2 + random(30), 3 + random(90)];
    const invoice = `Invoice ${4100 + at} from ${SELLERS[kind]}: ${count} ${GOODS[kind]}, total EUR ${count * price}.00`;
    const ask = "Reply with one line of JSON that has the keys number, seller and total.";
    return `${chatJob(`invoice-${at}`, `${invoice}\n${ask}`, { temperature: 0.7 })}\n`;
  }).join("");
}

export async function invoices({ seed }: { seed: number }): Promise<string> {
  using folder = scratchFolder();
  const [input, output, calm] = ["in", "out", "undisturbed"].map((name) => join(folder.path, `${name}.jsonl`));
  writeFileSync(input, invoiceJobs(seed));
  const textOf = (path: string): string => (existsSync(path) ? readFileSync(path, "utf8") : "");
  const tokensSaved = (): number => textOf(`${output}.k3-journal`).match(/"token"/g)?.length ?? 0;
  const files = (): string[] => [output, `${output}.k3-journal`].map(textOf);
  const rows: string[][] = [];

  function batch(limit: number, flags: string[] = [], out = output): ReturnType<typeof start> {
    return start(["batch", MODEL, input, "--out", out, "--backend=cpu", `--max-tokens=${limit}`, ...flags], ["nohup"]);
  }

  async function afterTokens(
    { child }: ReturnType<typeof start>,
    tokens: number,
    signal: NodeJS.Signals,
  ): Promise<void> {
    for (const goal = tokensSaved() + tokens; tokensSaved() < goal; await sleep(20)) {
      assert.ok(child.exitCode === null && child.signalCode === null, `The batch ended before its ${signal}.`);
    }
    child.kill(signal);
  }

  async function expectEnd(
    step: string,
    outcome: Promise<Outcome>,
    want: number | null,
    out = output,
  ): Promise<string> {
    const { status, stderr } = await outcome;
    assert.equal(status, want, stderr.slice(-1000));
    const last =
      status === null ? "" : (stderr.trimEnd().split("\n").at(-1) as string).replaceAll(`${folder.path}/`, "");
    const saved = out === output ? `${tokensSaved()}` : "";
    rows.push([step, `${status ?? "killed"}`, `${textOf(out).split("\n").length - 1}`, saved, last]);
    return last;
  }

  await expectEnd(`Undisturbed, limit ${LIMIT}`, batch(LIMIT, [], calm).outcome, 0, calm);

  const first = batch(LOW_LIMIT);
  await afterTokens(first, 1, "SIGHUP");
  await afterTokens(first, 3 * INVOICES, "SIGKILL");
  await expectEnd(`Limit ${LOW_LIMIT}: a hang-up, more tokens, a kill`, first.outcome, null);

  const before = files();
  assert.match(await expectEnd("With `--exact`", batch(LOW_LIMIT, ["--exact"]).outcome, 1), /another precision/);
  assert.deepEqual(files(), before);

  assert.match(await expectEnd(`Limit ${LOW_LIMIT}`, batch(LOW_LIMIT).outcome, 0), /Cut at a token limit/);
  for (let kill = 0; kill < 2; kill++) {
    const run = batch(LIMIT);
    await afterTokens(run, 3 * INVOICES, "SIGKILL");
    await expectEnd(`Limit ${LIMIT}: a kill`, run.outcome, null);
  }
  await expectEnd(`Limit ${LIMIT}`, batch(LIMIT).outcome, 0);

  assert.deepEqual(comparable(output), comparable(calm));
  assert.equal(statSync(output).mode & 0o777, 0o600);
  const [sample] = comparable(output).map((line) => JSON.parse(line).response.body.choices[0].message.content);
  return (
    `${table(["Run", "Exit status", "Results", "Tokens in the journal", "Last line"], rows)}\n\n` +
    `All ${INVOICES} results equal the undisturbed run's, each once. One of them: ${JSON.stringify(sample)}`
  );
}
