import { spawn } from "node:child_process";
import { once } from "node:events";
import {
  appendFileSync,
  existsSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { RequestError } from "@k3-engine/moe-runtime";
import { expect, onTestFinished, test, vi } from "vitest";
import { scriptedModel } from "../models.test-support.ts";
import { comparable, completionJob, summaryOf } from "./jobs.test-support.ts";
import { ScratchBatch } from "./scratch.test-support.ts";

const model = await scriptedModel((prompt) => {
  if (prompt === "refuse") throw new RequestError("Not this one.");
  return `You said ${prompt}, and that is all.`;
});
const [a, b, c] = ["a", "b", "c"].map((id) => completionJob(id, `text ${id}`));
const batchOf = (...lines) => new ScratchBatch(model, `${lines.join("\n")}\n`);

test("a finished batch leaves only its output, and a rerun changes nothing", async () => {
  const batch = batchOf(a, b);
  expect(await batch.run()).toEqual(summaryOf({ jobs: 2, failed: 0, earlier: 0 }));
  expect(batch.records().find(({ custom_id }) => custom_id === "b")).toMatchObject({
    response: { status_code: 200, body: { model: "toy", choices: [{ text: "You said text b, and that is all." }] } },
    error: null,
  });
  const before = statSync(batch.output);
  expect(await batch.run()).toEqual(summaryOf({ jobs: 2, failed: 0, earlier: 2 }));
  expect(batch.seen).toMatchObject({ opened: false, warnings: [] });
  expect(statSync(batch.output)).toMatchObject({ ino: before.ino, mtimeMs: before.mtimeMs });
  expect(readdirSync(batch.folder)).toEqual(["in.jsonl", "out.jsonl"]);
  expect(before.mode & 0o777).toBe(0o600);
});

test("bad lines are told before the model loads, the others run, and mended lines run next time", async () => {
  const hot = completionJob("c", "text c", { temperature: 9 });
  const stray = JSON.stringify({ ...JSON.parse(completionJob("d", "x")), max_tokens: 3 });
  const batch = batchOf(a, "", "{oops", hot, a, "[]", b.replace("completions", "embeddings"), stray);
  const openRunner = () => Promise.reject(new Error("No trunk."));
  await expect(batch.run({ openRunner })).rejects.toThrow("No trunk.");
  expect(batch.seen.warnings).toEqual(
    [
      /^Line 3: .*position 1/,
      /^Line 4: .*temperature/,
      /^Line 5: .*"a" on lines 1 and 5/,
      /^Line 6: .*JSON object/,
      /^Line 7: .*embeddings/,
      /^Line 8: .*max_tokens/,
    ].map((pattern) => expect.stringMatching(pattern)),
  );
  expect(await batch.run()).toEqual(summaryOf({ jobs: 7, failed: 6, earlier: 0 }));
  expect(batch.records().map(({ custom_id, error }) => `${custom_id} ${error?.line}`)).toEqual(
    "null 3,c 4,null 5,null 6,b 7,d 8,a undefined".split(","),
  );
  expect(await batch.run()).toEqual(summaryOf({ jobs: 7, failed: 6, earlier: 7 }));

  writeFileSync(batch.input, [c, a, b].join("\n"));
  expect(await batch.run()).toEqual(summaryOf({ jobs: 3, failed: 0, earlier: 1 }));
  expect(batch.seen.started).toEqual(["c", "b"]);
  const clean = batchOf(a, b, c);
  await clean.run();
  expect(comparable(batch.output)).toEqual(comparable(clean.output));
});

test("a file whose lines were all bad can be mended", async () => {
  const batch = batchOf("{oops", a.replace("custom_id", "id"));
  expect(await batch.run()).toEqual(summaryOf({ jobs: 2, failed: 2 }));
  writeFileSync(batch.input, [a, b].join("\n"));
  expect(await batch.run()).toEqual(summaryOf({ jobs: 2 }));
  expect(batch.records().map(({ error }) => error)).toEqual([null, null]);
});

test.each(["\n", "\r\n", "\n\n"])("a torn last line is mended after an editor has added %j", async (end) => {
  const batch = batchOf(a, b);
  await batch.run();
  const [want, text] = [comparable(batch.output), readFileSync(batch.output, "utf8")];
  for (const length of [text.length - 40, text.indexOf("\n") + 5]) {
    writeFileSync(batch.output, text.slice(0, length) + end);
    expect(await batch.run()).toEqual(summaryOf({ jobs: 2, earlier: 1 }));
    expect(comparable(batch.output)).toEqual(want);
  }
});

test("a job that the model refuses fails once and for all", async () => {
  const batch = batchOf(a, completionJob("r", "refuse"));
  expect(await batch.run()).toEqual(summaryOf({ jobs: 2, failed: 1, earlier: 0 }));
  expect(batch.seen.warnings).toEqual(["Line 2: Not this one."]);
  expect(await batch.run()).toEqual(summaryOf({ jobs: 2, failed: 1, earlier: 2 }));
});

test("a failure of the machine is no job's answer", async () => {
  const batch = batchOf(a, b);
  await expect(batch.run({}, { run: () => Promise.reject(new Error("Drive gone.")) })).rejects.toThrow("Drive gone.");
  expect(batch.records()).toEqual([]);
  expect(await batch.run()).toEqual(summaryOf({ jobs: 2, failed: 0, earlier: 0 }));
});

test("an output of other input is left as it is", async () => {
  const resultsOf = async (line) => {
    const other = batchOf(line);
    await other.run();
    return readFileSync(other.output, "utf8");
  };
  const [own, other] = [await resultsOf(a), await resultsOf(c)];
  const cases: [string, RegExp][] = [
    [other, /"c", which the input lacks/],
    [await resultsOf(completionJob("a", "other text")), /another request than that of line 1/],
    ['{"id":"batch_req_0123456789abcdef0123456789abcdef","custom_id":"z","response":null,"error":{}}\n', /line 1/],
    [other.slice(0, 80), /last line/],
    [own + own, /twice/],
    [`${own}my notes`, /line 2/],
    [`${own.slice(0, 60)}\n${own}`, /line 1/],
    ["my notes\n", /line 1/],
    ["{", /last line/],
    ["\0\0\0\0", /last line/],
    [`${b}\n`, /line 1/],
  ];
  for (const [contents, message] of cases) {
    const batch = batchOf(a, b);
    writeFileSync(batch.output, contents);
    await expect(batch.run()).rejects.toThrow(message);
    expect(readFileSync(batch.output, "utf8")).toBe(contents);
    expect(readdirSync(batch.folder)).toEqual(["in.jsonl", "out.jsonl"]);
  }
});

test("paths that cannot serve are named", async () => {
  const batch = batchOf(a);
  const at = (name) => join(batch.folder, name);
  symlinkSync(batch.input, at("link"));
  writeFileSync(at("empty"), "\uFEFF\r\n");
  await expect(batch.run({ output: at("link") })).rejects.toThrow("the input itself");
  await expect(batch.run({ output: batch.folder })).rejects.toThrow("a folder");
  await expect(batch.run({ output: at("absent/out") })).rejects.toThrow("Check that its folder exists");
  await expect(batch.run({ input: at("absent") })).rejects.toThrow("no such file");
  await expect(batch.run({ input: at("empty") })).rejects.toThrow("an empty file");
  await expect(batch.run({ input: "/dev/null" })).rejects.toThrow("a pipe or a device");
  await expect(batch.run({ max_tokens: 5 })).rejects.toThrow("Write `maxTokens`");
  expect(existsSync(batch.output)).toBe(false);
});

test("of runs that start together under several names, one at most goes ahead", async () => {
  const batch = batchOf(a);
  const link = join(batch.folder, "link");
  symlinkSync(batch.output, link);
  // A lock from before the machine started, whose process id is in use again.
  writeFileSync(`${batch.output}.k3.${process.ppid}.1000.abcd.lock`, "");
  let [opened, release] = [0, () => {}];
  const held = new Promise((_, reject) => {
    release = () => reject(new Error("Released."));
  });
  held.catch(() => {});
  const openRunner = () => ++opened && (held as never);
  const runs = [link, batch.output, `${batch.folder}/./out.jsonl`].map((output) => batch.run({ output, openRunner }));
  const endings: string[] = [];
  await Promise.all(runs.map((run) => run.catch((error) => endings.push(error.message) === 2 && release())));
  expect(opened).toBeLessThanOrEqual(1);
  expect(endings.slice(0, 2)).toEqual(Array(2).fill(expect.stringContaining(`Another batch (process ${process.pid})`)));
  expect(await batch.run()).toMatchObject({ failed: 0 });
  expect(readdirSync(batch.folder)).toEqual(["in.jsonl", "link", "out.jsonl"]);
});

test.runIf(process.platform === "linux")(
  "the lock of a dead process that nobody waited for is taken over",
  async () => {
    const batch = batchOf(a);
    const parent = spawn("sh", ["-c", "sleep 0.1 & echo $!; exec sleep 60"]);
    onTestFinished(() => void parent.kill());
    const pid = Number(String(await once(parent.stdout, "data")));
    await vi.waitUntil(() => readFileSync(`/proc/${pid}/status`, "utf8").includes("zombie"), 30_000);
    writeFileSync(`${batch.output}.k3.${pid}.${Date.now()}.abcd.lock`, "");
    expect(await batch.run()).toMatchObject({ jobs: 1, failed: 0 });
  },
);

test("files that change during the run are noticed, and the same command goes on", async () => {
  const changes: [(batch: ScratchBatch) => void, RegExp][] = [
    [({ input }) => writeFileSync(input, `${a}\n${c}\n`), /in.jsonl changed/],
    [({ input }) => writeFileSync(input, `${a}\n`), /in.jsonl changed/],
    [({ input }) => appendFileSync(input, `${c}\n`), /in.jsonl changed/],
    [
      ({ input }) => {
        writeFileSync(`${input}~`, [a, b, c].join("\n"));
        renameSync(`${input}~`, input);
      },
      /in.jsonl changed/,
    ],
    [({ output }) => rmSync(output), /changed or removed .*out.jsonl/],
  ];
  for (const [change, message] of changes) {
    const batch = batchOf(a, b);
    let calls = 0;
    await expect(batch.run({ onProgress: () => calls++ === 0 && change(batch) })).rejects.toThrow(message);
    const { jobs, failed } = await batch.run();
    expect([batch.records().length, failed]).toEqual([jobs, 0]);
  }
});
