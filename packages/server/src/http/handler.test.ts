import { once } from "node:events";
import { request } from "node:http";
import { loadModel } from "@k3-engine/moe-runtime";
import { afterAll, afterEach, expect, test, vi } from "vitest";
import { demo, scriptedModel } from "../models.test-support.ts";
import { paced, started, untilAborted } from "./client.test-support.ts";
import { KEEP_ALIVE_MS } from "./response-writer.ts";

const model = await loadModel(demo);
afterAll(() => model[Symbol.asyncDispose]());
afterEach(() => void vi.useRealTimers());
const until = (check) => vi.waitUntil(check, { timeout: 60_000, interval: 5 });
const textOf = async (response) => (await response.json()).choices[0].text;
const stuck = paced(model, (_, signal) => untilAborted(signal));

test("a client that leaves stops its work, and one retry goes on from the same tokens", async () => {
  const prompts = [];
  let isHeld = false;
  const held = paced(model, (position, signal) => {
    if (position !== 9 || isHeld) return;
    isHeld = true;
    return untilAborted(signal);
  });
  const generate = (prompt, options) => {
    prompts.push([...prompt, ...options.continueFrom]);
    return held.generate(prompt, options);
  };
  const { post, health, log } = await started({ ...held, generate });
  const body = { prompt: [5, 6, 7], max_tokens: 16, ignore_eos: true };
  const client = new AbortController();
  await post({ ...body, stream: true }, client.signal);
  await until(() => isHeld);
  client.abort();
  await until(async () => (await health()).requests === 0);
  expect(await health()).toMatchObject({ running: 0, waiting: 0 });
  const text = await textOf(await post(body, undefined, { "X-Stainless-Retry-Count": "1" }));
  expect(text.startsWith(model.info.tokenizer.decode(prompts[1].slice(3)))).toBe(true);
  expect(log).toEqual([expect.stringContaining("499"), expect.stringContaining("reply 16 (6 resumed)")]);

  await textOf(await post(body));
  expect(prompts.map(({ length }) => length)).toEqual([3, 9, 3]);
});

test("of 200 clients, some of which leave, each gets its solo answer or a 429", async () => {
  const { promise: loading, resolve: provide } = deferred();
  const { post, health, log, url } = await started(loading, { maxRequests: 64 });
  const bodyOf = (at) => ({ prompt: `Chapter ${at % 10}`, seed: at % 10, max_tokens: 6 });
  const leaving = new AbortController();
  const pending = Array.from({ length: 200 }, (_, at) =>
    post(bodyOf(at), at % 7 === 0 ? leaving.signal : undefined).catch((error) => error.name),
  );
  await until(() => log.length === 136);
  expect(await health()).toMatchObject({ status: "loading", requests: 64 });
  provide(paced(model, () => leaving.abort()));
  const responses = await Promise.all(pending);

  const solo = [];
  for (let at = 0; at < 10; at++) solo.push(await textOf(await post(bodyOf(at))));
  for (const [at, response] of responses.entries()) {
    if (at % 7 === 0) continue;
    if (response.status === 200) expect(await textOf(response)).toBe(solo[at % 10]);
    else
      expect([response.headers.get("retry-after"), (await response.json()).error.code]).toEqual(["10", "queue_full"]);
  }
  expect(responses).toContain("AbortError");
  expect(await health()).toMatchObject({ status: "ok", requests: 0, running: 0, waiting: 0 });
  const metrics = await (await fetch(`${url}/metrics`)).text();
  expect(metrics).toContain('k3_requests_total{status="429"} 136');
  expect(metrics).toMatch(/k3_drive_read_bytes_total\{drive=".+"\} [1-9]/);
  expect(metrics).toMatch(/k3_drive_read_bytes_per_second\{drive=".+"\} \d/);
});

test.each([
  [true, ": keep-alive\n\n".repeat(3)],
  [false, "\n\n"],
])("a silent answer (stream: %s) is kept alive", async (stream, start) => {
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  const [reached, released] = [deferred(), deferred()];
  const { post } = await started(
    paced(model, () => {
      reached.resolve();
      return released.promise;
    }),
  );
  const response = post({ prompt: "It", max_tokens: 1, stream });
  await reached.promise;
  vi.advanceTimersByTime(2 * KEEP_ALIVE_MS);
  await response;
  released.resolve();
  const text = await (await response).text();
  expect(text.startsWith(`${start}${stream ? "data: " : ""}{"id"`)).toBe(true);
});

test.each([true, false])("a request (stream: %s) is kept alive while the model loads", async (stream) => {
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  const { promise: loading, resolve: provide } = deferred();
  const { post } = await started(loading);
  expect((await post({ prompt: "It", top_p: 2, stream })).status).toBe(400);
  let hasBegun = false;
  const response = post({ prompt: "It", max_tokens: 1, stream }).finally(() => (hasBegun = true));
  while (!hasBegun) await vi.advanceTimersByTimeAsync(KEEP_ALIVE_MS);
  provide(model);
  expect(await (await response).text()).toContain('"finish_reason":"length"');
});

test("a failure after the 200 is not taken for an answer", async () => {
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  const failing = paced(model, () => {
    vi.advanceTimersByTime(KEEP_ALIVE_MS);
    throw new Error("The drive is gone.");
  });
  const { post, log } = await started(failing);
  await expect(post({ prompt: "It" }).then((response) => response.text())).rejects.toThrow();
  expect(log).toEqual(["/v1/completions 500 The drive is gone."]);
});

test("a client that does not read is cut off", async () => {
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  const talkative = paced(await scriptedModel(() => Array(2000).fill(300)), async () => {
    await new Promise(setImmediate);
    vi.advanceTimersByTime(KEEP_ALIVE_MS);
  });
  // Every chunk carries the name, which soon fills the kernel's buffers.
  const { url, log } = await started(talkative, { modelName: "m".repeat(100_000) });
  const sent = request(`${url}/v1/completions`, { method: "POST" }).on("error", () => {});
  await once(sent.end(JSON.stringify({ prompt: "It", max_tokens: 2000, stream: true })), "response");
  await until(() => log.length > 0);
  sent.destroy();
  expect(log).toEqual(["/v1/completions 499 client_left"]);
});

test("closing the server tells its clients, and stops their work", async () => {
  const { post, server, health } = await started(stuck);
  const [plain, stream] = [post({ prompt: "It" }), post({ prompt: "So", stream: true })];
  await until(async () => (await health()).running === 2);
  await server[Symbol.asyncDispose]();
  expect((await plain).status).toBe(503);
  expect(await (await stream).text()).toMatch(/data: \{"error":\{"message":"The server is shutting down.*\n\n$/);
  expect(model.activity().running).toBe(0);
});

function deferred() {
  let resolve: (value?) => void;
  const promise = new Promise<never>((settle) => (resolve = settle));
  return { promise, resolve };
}
