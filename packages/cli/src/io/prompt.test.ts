import { execFile } from "node:child_process";
import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { fixture, scratchFolder } from "../../../../tools/test-data.ts";
import { bin, k3, start } from "../cli.test-support.ts";

const run = ["run", fixture("tiny"), "--temperature", "0", "--max-tokens", "4", "--json"];
const answerOf = ({ stdout }) => {
  const { tokens, stats } = JSON.parse(stdout);
  return [stats.promptTokens, tokens];
};
const shell = (script, ...args) =>
  new Promise((resolve) => {
    execFile("/bin/sh", ["-c", script, process.execPath, bin, ...args], (error, stdout, stderr) =>
      resolve({ status: error?.code ?? 0, stdout, stderr }),
    );
  });

test("piped text goes before the prompt, and is used once where it is the prompt's file", async () => {
  const file = join(scratchFolder(), "question.txt");
  writeFileSync(file, "Total?");
  const [joined, argument, fromFile, alone, twice] = await Promise.all([
    k3([...run, "--chat", "Sum: 12\n\nTotal?"]),
    k3([...run, "--chat", "Total?"], { input: "Sum: 12\n" }),
    k3([...run, "--chat", "--prompt-file", file], { input: "Sum: 12" }),
    k3([...run, "Total?"]),
    shell(`"$0" "$@" < "${file}"`, ...run, "--prompt-file", "/dev/stdin"),
  ]);
  expect([argument, fromFile, twice].map(answerOf)).toEqual([joined, joined, alone].map(answerOf));
});

test("a silent pipe is named and waited for, except beside token ids", async () => {
  const ids = k3([...run, "--prompt-ids", "1,2"], { input: null });
  const { child, outcome } = start([...run, "b"], { input: null });
  let stderr = "";
  child.stderr.on("data", (text) => (stderr += text));
  await vi.waitUntil(() => stderr.includes("Waiting for standard input"), { timeout: 60_000 });
  child.stdin.end("a");
  expect(answerOf(await outcome)).toEqual(answerOf(await k3([...run, "a\n\nb"])));
  expect(await ids).toMatchObject({ status: 0, stderr: expect.stringContaining("Standard input is not read") });
});

test.each([
  [["--prompt-ids", "1,2"], "text", 2, "cannot be joined"],
  [["a", "--system", "b", "--system", "c"], "", 2, "only once"],
  [["--prompt-file", "a", "--prompt-file", "b"], "", 2, "only once"],
  [["--chat"], "", 1, "empty"],
])("%j with the input %j is refused", async (args, input, status, cause) => {
  expect(await k3([...run, ...args], { input })).toEqual({
    status,
    stdout: "",
    stderr: expect.stringContaining(cause),
  });
});

test("endless input is refused at the limit", async () => {
  expect(await shell('yes | "$0" --max-old-space-size=100 "$@"', ...run)).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("at most 16,000,000 characters in standard input"),
  });
});

test("no output overwrites the prompt, and only the user can read the outputs", async () => {
  const [prompt, logits, trace, html] = ["prompt", "logits", "trace", "html"].map((name) =>
    join(scratchFolder(), name),
  );
  writeFileSync(prompt, "Secret");
  expect(await k3([...run, "--prompt-file", prompt, "--trace", prompt])).toMatchObject({ status: 2 });
  expect(readFileSync(prompt, "utf8")).toBe("Secret");
  await shell('umask 022; "$0" "$@" < /dev/null', ...run, "Secret", "--logits", logits, "--trace", trace);
  await shell('umask 022; "$0" "$@"', "report", trace, "--html", html);
  expect([logits, trace, html].map((path) => statSync(path).mode & 0o777)).toEqual([0o600, 0o600, 0o600]);
});
