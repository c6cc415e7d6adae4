import { expect, onTestFinished, test, vi } from "vitest";
import { replyText, scriptedModel } from "../models.test-support.ts";
import { paced, started, untilAborted } from "./client.test-support.ts";
import { ENDED_MS, KeptAnswer, KeptAnswers } from "./kept-answers.ts";

test("the page's answers count against the queue's limit, start once, and end when they are deleted", async () => {
  const silent = paced(await scriptedModel(() => replyText("", "Hi")), (_, signal) => untilAborted(signal));
  const { url, health } = await started(silent, { maxRequests: 2 });
  const chat = JSON.stringify({ messages: [{ role: "user", content: "Hello" }] });
  const ask = async (method, digit, body) =>
    (await fetch(`${url}/page/answers/${digit.repeat(32)}`, { method, body })).status;
  expect([await ask("PUT", "a", "{"), await ask("PUT", "a", chat), await ask("PUT", "a", chat)]).toEqual([
    400, 202, 202,
  ]);
  expect([await ask("PUT", "b", chat), await ask("PUT", "c", chat)]).toEqual([202, 429]);
  expect([await ask("DELETE", "a"), await ask("GET", "a")]).toEqual([200, 404]);
  expect(await health()).toMatchObject({ requests: 1 });
});

test("ended answers are forgotten beyond 256 and after a day, and a running one is not", () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  using kept = new KeptAnswers();
  for (let id = 0; id <= 257; id++) {
    const answer = Object.assign(new KeptAnswer(), { progress: {} });
    kept.add(`${id}`, answer);
    if (id > 0) answer.finish();
  }
  const has = () => ["0", "1", "2"].map((id) => kept.has(id));
  expect(has()).toEqual([true, false, true]);
  vi.advanceTimersByTime(ENDED_MS + 1);
  expect(has()).toEqual([true, false, false]);
});
