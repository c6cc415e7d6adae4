import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { HubClient, linkedUrl } from "./client.ts";
import { MockHub, REPO } from "./mock-hub.test-support.ts";

test("a signal ends the reading of a body that has already arrived", async () => {
  const { endpoint } = await MockHub.start({ "config.json": Buffer.alloc(100_000) });
  const settings = { endpoint, token: undefined, cache: "", isOffline: false, silenceMs: 20_000, retryMs: 1 };
  for (const stopAtBytes of [1, 100_000]) {
    const stop = new AbortController();
    const read = async () => {
      using reply = await new HubClient(settings, REPO, stop.signal, () => {}).get(`${REPO}/resolve/main/config.json`);
      let byteLength = 0;
      for await (const chunk of reply.body) {
        await sleep(20);
        byteLength += chunk.byteLength;
        if (byteLength >= stopAtBytes) stop.abort(new Error("Enough"));
      }
    };
    await expect(read()).rejects.toThrow("Enough");
  }
});

test("a link never leads from https to anything else", () => {
  const from = new URL("https://hub.invalid/a/b");
  expect(linkedUrl("/c", from).href).toBe("https://hub.invalid/c");
  for (const link of ["http://hub.invalid/c", "file:///c"]) expect(() => linkedUrl(link, from)).toThrow("secure link");
});
