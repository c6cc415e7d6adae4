import { once } from "node:events";
import { expect, onTestFinished, test } from "vitest";
import { k3, start } from "../cli.test-support.ts";

test("it answers as k3 run does, keeps its port and its prompts to itself, and ends on SIGTERM", async () => {
  const flags = ["--port", "0", "--context", "64", "--max-tokens", "5"];
  const { child, outcome } = start(["serve", "demo", ...flags], { env: { K3_API_KEY: "key" } });
  onTestFinished(() => void child.kill("SIGKILL"));
  const base = (await once(child.stdout, "data"))[0].trim();
  expect(base).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/v1$/);
  const post = (body, key = "key") =>
    fetch(`${base}/completions`, {
      method: "POST",
      body: JSON.stringify(body),
      headers: { authorization: `Bearer ${key}` },
    });

  const alone = await k3(["run", "demo", "Dashwood", "--seed", "3", "--max-tokens", "5", "--json"]);
  const reply = await (await post({ prompt: "Dashwood", seed: 3 })).json();
  expect(reply).toMatchObject({ model: "demo", choices: [{ text: JSON.parse(alone.stdout).text }] });
  expect((await post({ prompt: "Dashwood" }, "other")).status).toBe(401);
  const long = await post({ prompt: Array(70).fill(5), stream: true });
  expect([long.status, (await long.json()).error.message]).toEqual([400, expect.stringMatching(/70 tokens.* is 64/)]);

  const second = await k3(["serve", "demo", "--port", new URL(base).port]);
  expect([second.status, second.stderr]).toEqual([1, expect.stringMatching(/^k3: Cannot listen.*--port\.\n$/)]);

  child.kill("SIGTERM");
  const { status, stderr } = await outcome;
  expect([status, stderr]).toEqual([0, expect.stringContaining("/v1/completions 200")]);
  expect(stderr).not.toContain("Dashwood");
});

test("an origin that is none is wrong usage", async () => {
  const { status, stderr } = await k3(["serve", "demo", "--allow-origin", "*"]);
  expect([status, stderr]).toEqual([2, expect.stringContaining("Expected one origin")]);
});

test("it plans for no more tokens than its requests can have", async () => {
  const flags = ["--port", "0", "--memory", "1MB", "--context", "128", "--max-requests", "1"];
  expect((await k3(["serve", "demo", ...flags])).stderr).toContain("for 128 tokens of context");
});

test("without a terminal it goes on answering after a hang-up and with its log closed", async () => {
  const { child, outcome } = start(["serve", "demo", "--port", "0", "--context", "64"]);
  onTestFinished(() => void child.kill("SIGKILL"));
  const base = (await once(child.stdout, "data"))[0].trim();
  child.stderr.destroy();
  child.kill("SIGHUP");
  const body = JSON.stringify({ prompt: "It", max_tokens: 1 });
  for (const _ of [1, 2]) expect((await fetch(`${base}/completions`, { method: "POST", body })).status).toBe(200);
  child.kill("SIGTERM");
  expect((await outcome).status).toBe(0);
});
