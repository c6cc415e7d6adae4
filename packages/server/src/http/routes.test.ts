import { once } from "node:events";
import { request, Server } from "node:http";
import { expect, onTestFinished, test, vi } from "vitest";
import { scriptedModel } from "../models.test-support.ts";
import { MAX_BODY_BYTES } from "./body.ts";
import { send, started } from "./client.test-support.ts";
import { serve } from "./serve.ts";

const model = await scriptedModel(() => "hidden reply");
const body = JSON.stringify({ prompt: "hidden prompt" });

test.each([
  ["/v1/completions", { body: '{"prompt": hidden}' }, 400, /Expected JSON/],
  ["/v1/completions", { body: "" }, 400, /Unexpected end/],
  ["/v1/completions", { body: "[".repeat(99) }, 400, /at most 64 deep/],
  ["/v1/completions", { body: Buffer.from('{"prompt": "é"}', "latin1") }, 400, /UTF-8/],
  ["/v1/completions", { body: '{"prompt": "a", "seed": "hidden"}' }, 400, /seed/],
  ["/v1/completions", {}, 405, /Expected POST/],
  ["/hidden", {}, 404, /v1\/models/],
  ["/v1/completions", { body, headers: { host: "hidden.example:8000" } }, 403, /--allow-host/],
  ["/health", { headers: { host: "localhost.hidden.example" } }, 403, /--allow-host/],
  ["/v1/completions", { body, headers: { origin: "https://hidden.example" } }, 403, /--allow-origin/],
  ["/v1/completions", { body, headers: { origin: "http://localhost:1" } }, 403, /--allow-origin/],
  ["/v1/completions", { body, headers: { origin: "null" } }, 403, /--allow-origin/],
])("refusal %# of %s has OpenAI's shape, and logs none of the request", async (path, options, status, words) => {
  const { url, log } = await started(model);
  const response = await send(url + path, options);
  expect([response.status, response.headers["access-control-allow-origin"]]).toEqual([status, undefined]);
  expect(JSON.parse(response.body).error).toMatchObject({ message: expect.stringMatching(words) });
  expect(log).toEqual([expect.stringContaining(` ${status} `)]);
  expect(log[0]).not.toContain("hidden");
});

test("a body with a BOM and curl's Content-Type is answered, and logged by its counts", async () => {
  const { url, log } = await started(model);
  const headers = { "content-type": "application/x-www-form-urlencoded", expect: "100-continue" };
  const response = await send(`${url}/v1/completions`, { body: `\uFEFF${body}`, headers });
  expect(JSON.parse(response.body).choices[0].text).toBe("hidden reply");
  expect(log).toEqual([expect.stringMatching(/^\/v1\/completions 200 prompt \d+ \(0 cached\), reply \d+, [\d.]+ s$/)]);
});

test.each([
  [{ "content-length": MAX_BODY_BYTES + 1 }, 0],
  [{ "content-length": MAX_BODY_BYTES + 1, expect: "100-continue" }, 0],
  [{ "transfer-encoding": "chunked" }, MAX_BODY_BYTES + 1],
])("a body with %j gets 413 before it ends", async (headers, bytes) => {
  const { url } = await started(model);
  const sent = request(`${url}/v1/completions`, { method: "POST", headers }).on("error", () => {});
  let wasInvited = false;
  sent.on("continue", () => (wasInvited = true)).flushHeaders();
  if (bytes > 0) sent.write(Buffer.alloc(bytes, " "));
  const [response] = await once(sent, "response");
  sent.destroy();
  expect([response.statusCode, wasInvited]).toEqual([413, false]);
});

test("allowed names and pages get in, and all but the health needs the key", async () => {
  const origin = "http://localhost:3000";
  const { url } = await started(model, { apiKey: "key", allowedHosts: ["Box.example"], allowedOrigins: [origin] });
  const status = async (path, headers = {}) => (await send(url + path, { headers })).status;
  for (const host of ["box.example:80", "LOCALHOST", "[::1]:8000"]) expect(await status("/health", { host })).toBe(200);
  for (const path of ["/metrics", "/v1/models", "/v1/models/any/name"]) {
    const keys = [{}, { authorization: "Bearer ke" }, { authorization: "Bearer key" }];
    expect(await Promise.all(keys.map((headers) => status(path, headers)))).toEqual([401, 401, 200]);
  }
  const asking = { origin, "access-control-request-headers": "authorization" };
  const preflight = await send(`${url}/v1/completions`, { method: "OPTIONS", headers: asking });
  expect(preflight).toMatchObject({ status: 204, headers: { "access-control-allow-headers": "authorization" } });
  const answer = await send(`${url}/v1/completions`, { body, headers: { origin, authorization: "Bearer key" } });
  expect([preflight, answer].map(({ headers }) => headers["access-control-allow-origin"])).toEqual([origin, origin]);
  expect(answer.status).toBe(200);
});

test("the model's entry gives its context limit", async () => {
  const { data } = await (await fetch(`${(await started(model)).url}/v1/models`)).json();
  expect(data).toMatchObject([{ max_model_len: model.info.contextLimit, context_length: model.info.contextLimit }]);
});

test("a misspelt key is refused, and does not leave the server open", async () => {
  await expect(serve(model, { port: 0, api_key: "key" })).rejects.toThrow("Write `apiKey`");
});

test("an empty key or host does not open the server to all", async () => {
  await expect(serve(model, { port: 0, apiKey: "" })).rejects.toThrow("API key");
  await expect(serve(model, { port: 0, host: "" })).rejects.toThrow("Expected a host");
});

test.each([
  ["0.0.0.0", undefined, 1],
  ["::", undefined, 1],
  ["0.0.0.0", "key", 0],
  ["127.0.0.1", undefined, 0],
  ["::1", undefined, 0],
])("a server that is bound to %s with the key %s warns %i times", async (address, apiKey, count) => {
  // It listens on loopback all the same, and is only told otherwise.
  const bound = vi.spyOn(Server.prototype, "address").mockReturnValue({ address, port: 1, family: "" });
  onTestFinished(() => bound.mockRestore());
  const warnings: string[] = [];
  await started(model, { apiKey, onWarning: (message) => warnings.push(message) });
  expect(warnings).toEqual(Array(count).fill(expect.stringMatching(/can use the model. Set an API key/)));
});
