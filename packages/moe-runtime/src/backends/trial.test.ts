import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { scratchFolder } from "../../../../tools/test-data.ts";
import { gpuLines } from "../../../diagnostics/src/doctor/wording.ts";
import { tryGpu } from "./trial.ts";

/** Tries a stand-in for the child, which opens a device, passes one check and then does `rest`. */
function tryChild(rest, options) {
  const path = join(scratchFolder(), "child.mjs");
  writeFileSync(
    path,
    `const send = (event) => new Promise((sent) => process.send(event, sent));
    await send({ device: { name: "Mock", details: process.argv.slice(2) } });
    await send({ result: { name: "mix", error: 1e-7 } });
    await send({ step: "checking route" });
    ${rest}`,
  );
  return tryGpu("metal", { program: pathToFileURL(path), ...options });
}

test("a child that ends well has passed", async () => {
  expect(await tryChild("await send({ done: true });", { memoryLimitBytes: 5 })).toEqual({
    kind: "metal",
    device: { name: "Mock", details: ["metal", "5"] },
    checks: [{ name: "mix", error: 1e-7 }],
  });
});

test("a crash is reported with its place, its last words and the checks before it", async () => {
  const trial = await tryChild(`console.error("unrecognized selector"); process.kill(process.pid, "SIGKILL");`);
  expect(gpuLines(trial)).toEqual([
    "Mock",
    "metal",
    "ok mix: error 1.0e-7",
    expect.stringMatching(/^! metal cannot be used.*crashed \(SIGKILL\) while checking route/),
    "unrecognized selector",
    expect.stringMatching(/send us/),
  ]);
});

test.each([
  [
    "a wrong result",
    `await send({ result: { name: "route", failure: "Far off." } }); await send({ done: true });`,
    /1 of 2.*route: Far off/,
  ],
  ["an error", `await send({ error: "program_source:3: error" }); await send({ done: true });`, /^program_source:3/],
  ["an early exit with status 0", "process.exit(0);", /exit status 0/],
  ["a crash after the last check", "await send({ done: true }); process.exit(3);", /exit status 3/],
])("%s is a failure", async (_, rest, failure) => {
  expect((await tryChild(rest)).failure).toMatch(failure);
});

test("a hang is a failure, and an abort rejects", async () => {
  const hang = "setInterval(() => {}, 1000);";
  expect((await tryChild(hang, { timeoutMs: 300 })).failure).toMatch(/no answer for 0.3 s/);
  await expect(tryChild(hang, { signal: AbortSignal.timeout(100) })).rejects.toThrow(/timeout/);
});
