// OpenAI's own clients, unchanged. A script stands in for the model's logits.
import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test, vi } from "vitest";
import { accountant } from "../models.test-support.ts";
import { paced, started, untilAborted } from "./client.test-support.ts";
import { latest, OpenAI } from "./openai.test-support.ts";
import { KEEP_ALIVE_MS } from "./response-writer.ts";

const { model: scripted } = await accountant();
const start = () => started(scripted, { apiKey: "key", modelName: "scripted" });
const connect = async (apiKey = "key") => new OpenAI({ baseURL: `${(await start()).url}/v1`, apiKey, maxRetries: 0 });
const asking = (content) => ({ model: "gpt-4o", messages: [{ role: "user" as const, content }] });

test.each([false, true])("Node's client makes a tool-call round trip (stream: %s)", async (stream) => {
  const { completions } = (await connect()).chat;
  const calls = [];
  const balance = { name: "balance", description: "", parameters: {}, function: (json) => calls.push(json) && 1234 };
  const body = { ...asking("How much?"), tools: [{ type: "function" as const, function: balance }] };
  const runner = stream ? completions.runTools({ ...body, stream }) : completions.runTools(body);
  expect(await runner.finalContent()).toBe("It is 1234 €.");
  expect(calls).toEqual(['{"account":"cash"}']);
});

test("Node's client lists the model and streams a completion with its usage", async () => {
  const client = await connect();
  expect((await client.models.list()).data).toEqual([await client.models.retrieve("any/name")]);
  const body = { model: "any", prompt: "a", stream_options: { include_usage: true } };
  const chunks = [];
  for await (const chunk of await client.completions.create({ ...body, stream: true })) chunks.push(chunk);
  expect(chunks.map(({ choices }) => choices[0]?.text).join("")).toBe("Voilà 🙂");
  expect(chunks.at(-1)).toMatchObject({ model: "scripted", usage: { prompt_tokens: 1 } });
});

test("Node's client raises its own errors", async () => {
  const { completions } = (await connect()).chat;
  await expect((await connect("wrong")).models.list()).rejects.toBeInstanceOf(OpenAI.AuthenticationError);
  const refused = { status: 400, code: "unsupported_parameter", param: "logit_bias" };
  await expect(completions.create({ ...asking("a"), logit_bias: { 5: 1 } })).rejects.toMatchObject(refused);
  await expect(completions.create(asking("a".repeat(7e7)))).rejects.toMatchObject({ status: 413 });
  await expect(completions.create(asking("Break"))).rejects.toBeInstanceOf(OpenAI.InternalServerError);
  await expect(completions.stream(asking("Break")).done()).rejects.toThrow("The drive is gone.");
});

test.skipIf(!latest)("version 7 times a whole answer out, and its retry goes on (needs OPENAI_NODE)", async () => {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "setInterval", "clearInterval"], shouldAdvanceTime: true });
  onTestFinished(() => void vi.useRealTimers());
  let isHeld = false;
  const slow = paced(scripted, (position, signal) => {
    if (position !== 3 || isHeld) return;
    isHeld = true;
    return untilAborted(signal);
  });
  const { url, log } = await started(slow);
  const client = new OpenAI({ baseURL: `${url}/v1`, apiKey: "key" });
  const pending = client.completions.create({ model: "any", prompt: [5] });
  const answered = pending.then(({ choices }) => choices[0].text);
  await vi.waitUntil(() => isHeld, { timeout: 60_000 });
  // The keep-alives arrive, and the client's ten minutes run out all the same.
  await vi.advanceTimersByTimeAsync(KEEP_ALIVE_MS);
  await pending.asResponse();
  while (log.length === 0) await vi.advanceTimersByTimeAsync(KEEP_ALIVE_MS);
  expect(await answered).toBe("Voilà 🙂");
  expect(log).toEqual([expect.stringContaining(" 499 "), expect.stringContaining("(2 resumed)")]);
});

const python = process.env.OPENAI_PYTHON;
test.skipIf(!python)("Python's client works, and replies match its types (needs OPENAI_PYTHON)", async () => {
  const script = join(import.meta.dirname, "clients.test-support.py");
  const { stdout } = await promisify(execFile)(python, [script, `${(await start()).url}/v1`]);
  expect(stdout.split("\n")).toEqual(["models", "tools", "stream", "completions", "errors", ""]);
});
