// Images and files, through each API and from a job file.
import { cpSync, readFileSync, renameSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { loadModel } from "@k3-engine/moe-runtime";
import { afterAll, expect, test } from "vitest";
import { fixture } from "../../../tools/test-data.ts";
import { requestOf, visionCases, visionModel } from "../../../tools/vision.ts";
import { pdfOf, scanPage, textPage } from "../../media/src/pdf.test-support.ts";
import { prepare } from "./endpoints.ts";
import { send, started } from "./http/client.test-support.ts";
import { comparable, summaryOf } from "./jobs/jobs.test-support.ts";
import { runJob } from "./jobs/runner.ts";
import { ScratchBatch } from "./jobs/scratch.test-support.ts";
import { scriptedModel } from "./models.test-support.ts";

const model = await loadModel(visionModel, { exact: true });
afterAll(() => model[Symbol.asyncDispose]());

const options = { namedFiles: true };
const images = fixture("vision/images");
const base64 = (file) => readFileSync(join(images, file), "base64");
const pdf = pdfOf([textPage("Total: 12"), scanPage]);
const chatOf = (...content) => ({ messages: [{ role: "user", content }], reasoning_effort: "none", max_tokens: 6 });
const image = (url, more = {}) => ({ type: "image_url", image_url: { url, ...more } });
const line = (custom_id, body, url = "/v1/chat/completions") => `${JSON.stringify({ custom_id, url, body })}\n`;
const post = async (url, body) => JSON.parse((await send(url, { body: JSON.stringify(body) })).body);

test("the server gives the tokens of Moonshot's code", async () => {
  const { url } = await started(model);
  const golden = visionCases.find(({ effort }) => effort === "none");
  const request = requestOf(golden, (file) => image(`data:image/png;base64,${base64(file)}`));
  const { choices, usage } = await post(`${url}/v1/chat/completions`, { ...request, temperature: 0, max_tokens: 16 });
  expect(usage.prompt_tokens).toBe(golden.promptIds.length);
  expect(choices[0].message.content).toBe(model.info.tokenizer.decode(golden.greedyIds));
});

test("each API has the same parts, in a request and by name", async () => {
  const bodies = (png, file, source) => ({
    "/v1/chat/completions": chatOf(image(png), { type: "file", file }),
    "/v1/responses": {
      input: [
        {
          role: "user",
          content: [
            { type: "input_image", image_url: png },
            { type: "input_file", ...file },
          ],
        },
      ],
    },
    "/v1/messages": {
      messages: [
        {
          role: "user",
          content: [
            { type: "image", source: source[0] },
            { type: "document", source: source[1] },
          ],
        },
      ],
      max_tokens: 1,
    },
  });
  const data = [base64("plain.png"), pdf.toString("base64")];
  const sources = data.map((data) => ({ type: "base64", media_type: "any", data }));
  const named = bodies(
    "plain.png",
    { filename: "file" },
    ["plain.png", "./file"].map((url) => ({ type: "url", url })),
  );
  const batch = new ScratchBatch(
    model,
    Object.entries(named)
      .map(([url, body]) => line(url, body, url))
      .join(""),
  );
  cpSync(images, batch.folder, { recursive: true });
  writeFileSync(join(batch.folder, "file"), pdf);
  const requests = Object.entries(bodies(data[0], { file_data: data[1] }, sources));
  const run = async ({ url, body }) => requests.push([url, body]) && { status_code: 200, body: {} };
  await batch.run(options, { run });

  const contents = [];
  for (const [url, body] of requests) contents.push((await prepare(model.info, url, body)).chat.messages[0].content);
  const shown = contents.map((parts) => parts.slice(0, 4).map((part) => part.text ?? part.image.sha256));
  expect(shown[0].slice(1, 3)).toEqual(["[file, page 1 of 2]\nTotal: 12\n\n", "[file, page 2 of 2]\n"]);
  expect(shown).toEqual(Array(6).fill(shown[0]));
});

test("the server takes neither a URL nor a path, and a model without a tower takes only text", async () => {
  const { url } = await started(model);
  for (const name of [`${url}/health`, join(images, "plain.png"), `file://${images}/plain.png`]) {
    const { error } = await post(`${url}/v1/chat/completions`, chatOf(image(name)));
    expect(error).toMatchObject({ code: "invalid_file", message: expect.stringContaining("No URL is fetched") });
  }
  const { info } = await scriptedModel(() => "");
  const read = (pdf_pages) =>
    prepare(
      info,
      "/v1/chat/completions",
      chatOf({ type: "file", file: { file_data: pdf.toString("base64"), pdf_pages } }),
    );
  await expect(read("auto")).rejects.toThrow("cannot take images or scanned pages");
  expect(info.tokenizer.decode((await read("text")).prompts[0])).toContain("Total: 12");
});

test("the lowest cap counts", async () => {
  const lengthOf = async (more, maxSide) =>
    (await prepare(model.info, "/v1/chat/completions", chatOf(image(base64("alpha.png"), more)), { maxSide }))
      .prompts[0].length;
  const [whole, capped] = [await lengthOf({}), await lengthOf({ max_side: 28 })];
  expect(capped).toBeLessThan(whole);
  expect([await lengthOf({ detail: "low" }, 28), await lengthOf({ max_side: 28 }, 99)]).toEqual([capped, capped]);
});

test("a batch's files are part of its jobs: a bad one fails alone, a kill changes nothing, and a change shows", async () => {
  const names = ["plain.png", "photo.jpg", "cut.png", "missing.png", "link.png", "../outside.png"];
  const [whole, batch] = [0, 1].map(() => {
    const batch = new ScratchBatch(model, names.map((name) => line(name, chatOf(image(name)))).join(""));
    cpSync(images, batch.folder, { recursive: true });
    writeFileSync(join(batch.folder, "cut.png"), readFileSync(join(images, "plain.png")).subarray(0, 999));
    symlinkSync(join(images, "plain.png"), join(batch.folder, "link.png"));
    return batch;
  });
  expect(await whole.run()).toMatchObject({ failed: 6 });
  expect(await whole.run(options)).toEqual(summaryOf({ jobs: 6, failed: 4, cut: 2 }));
  expect(whole.seen.warnings.join("\n")).toMatch(
    /3: .*cut short.*\n.*4: .*no such file.*\n.*5: .*outside.*\n.*6: .*outside/,
  );
  await batch.stopAfter(5, {}, options);
  await batch.run(options);
  expect(comparable(batch.output)).toEqual(comparable(whole.output));

  // As a worker gets it: as JSON, and without the files.
  const path = join(batch.folder, "missing.png");
  cpSync(join(images, "alpha.png"), path);
  async function run(job, given) {
    renameSync(path, `${path}.away`);
    return await runJob(model, JSON.parse(JSON.stringify(job)), given).finally(() => renameSync(`${path}.away`, path));
  }
  expect(await batch.run(options, { run })).toMatchObject({ failed: 3, cut: 3 });
  cpSync(join(images, "plain.png"), path);
  await expect(batch.run(options)).rejects.toThrow("line 4 with its files as they are now");
});

test("large bodies share a limit, and give their room back", async () => {
  let resolve: (loaded: unknown) => void;
  const { url } = await started(new Promise((given) => (resolve = given)), { maxRequests: 3 });
  const body = JSON.stringify({ prompt: "a", max_tokens: 1, user: "a".repeat(33 * 2 ** 20) });
  const both = [0, 1].map(() => send(`${url}/v1/completions`, { body }));
  expect((await Promise.race(both)).status).toBe(429);
  resolve(model);
  await Promise.allSettled(both);
  expect((await send(`${url}/v1/completions`, { body })).status).toBe(200);
});
