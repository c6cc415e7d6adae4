import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { HubClient, isPrivate, linkedUrl } from "./client.ts";
import { MockHub, REPO, startProxy } from "./mock-hub.test-support.ts";
import { expectWhole, setUp } from "./pull.test-support.ts";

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

test("the token goes over https or loopback alone", () => {
  const allowed = ["https://hub.invalid", "http://localhost:8", "http://127.0.0.2", "http://[::1]"];
  const others = ["http://hub.invalid", "http://192.0.2.1", "http://127.0.0.1.invalid", "http://localhost.invalid"];
  expect([...allowed, ...others].filter((url) => isPrivate(new URL(url)))).toEqual(allowed);
});

function setEnv(name, value) {
  vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
}

test("a download goes through HTTP_PROXY, without the token, unless NO_PROXY names the host", async () => {
  const { hub, folder, pull } = await setUp();
  const proxy = await startProxy(hub);
  setEnv("HTTP_PROXY", `http://${proxy.host}`);
  await pull({}, { token: "secret" });
  expectWhole(folder);
  expect(proxy.requests.splice(0)).toHaveLength(hub.visits.length);
  expect(hub.visits.filter(({ authorization }) => authorization)).toEqual([]);
  hub.token = "secret";
  await expect(pull({ folder: undefined }, { token: "secret" })).rejects.toThrow("the token is not sent in the clear");

  proxy.requests.length = 0;
  setEnv("NO_PROXY", "127.0.0.1");
  await pull({ folder: undefined }, { token: "secret" });
  expect(proxy.requests).toEqual([]);
});

test.each(["http://", ""])(
  "https asks HTTPS_PROXY=%sHOST for a tunnel, and no error shows its password",
  async (scheme) => {
    const { hub, pull } = await setUp();
    const proxy = await startProxy(hub);
    const secure = { endpoint: hub.endpoint.replace("http", "https") };
    setEnv("HTTPS_PROXY", `${scheme}ann:sesame@${proxy.host}`);
    const { message } = await pull({}, secure).catch((error) => error);
    expect(message).toMatch(new RegExp(`through the proxy ${proxy.host} failed .*407`));
    expect(message).not.toContain("sesame");
    expect(proxy.requests[0]).toMatchObject({
      url: new URL(hub.endpoint).host,
      headers: { "proxy-authorization": `Basic ${btoa("ann:sesame")}` },
    });
    setEnv("HTTPS_PROXY", `socks5://${proxy.host}`);
    await expect(pull({}, secure)).rejects.toThrow("to look like http://host:port");
  },
);
