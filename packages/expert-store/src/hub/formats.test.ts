import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { damagedBytes, damagedJson, fuzzing } from "../../../../tools/fuzz.ts";
import { fixture, scratchFolder } from "../../../../tools/test-data.ts";
import { CheckpointError } from "../checkpoint-error.ts";
import { HubClient } from "./client.ts";
import { Destination, recordFile } from "./destination.ts";
import { neededFiles } from "./listing.ts";
import { MockHub, REPO } from "./mock-hub.test-support.ts";
import { pullWith } from "./pull.ts";

const offline = { endpoint: "", token: undefined, cache: "", isOffline: true, silenceMs: 20_000, retryMs: 1 };
const record = JSON.parse(readFileSync(fixture("formats/download/k3-pull.json"), "utf8"));
const [commit] = Object.keys(record.body.commits);

function copyOfSample() {
  const folder = scratchFolder();
  cpSync(fixture("formats/download"), folder, { recursive: true });
  return folder;
}

function refused(error) {
  if (!(error instanceof CheckpointError)) throw error;
}

test("the sample record completes a pull without a network, and a newer one is refused", async () => {
  const folder = copyOfSample();
  expect(await recordFile.read(folder)).toEqual(record.body);
  expect(await pullWith(offline, REPO, { folder })).toMatchObject({ folder, commit });
  writeFileSync(join(folder, recordFile.name), JSON.stringify({ ...record, version: 3 }));
  await expect(pullWith(offline, REPO, { folder })).rejects.toThrow("found version 3. Update k3.");
});

test("the sample of version 2 pins its commit", async () => {
  const sample = await recordFile.read(fixture("formats/download-2"));
  expect(sample).toEqual({ ...record.body, refs: { main: commit } });
  expect(await new Destination(REPO, scratchFolder(), undefined).pinned("main", sample)).toBe(commit);
});

test("a record with other contents gives its commit, or is refused", async () => {
  const folder = copyOfSample();
  const property = fc.asyncProperty(damagedJson(record.body), async (body) => {
    await recordFile.write(folder, body);
    expect((await pullWith(offline, REPO, { folder }).catch(refused))?.commit ?? commit).toBe(commit);
  });
  await fc.assert(property, fuzzing(60));
  await recordFile.write(folder, { ...record.body, commits: {} });
  await expect(recordFile.read(folder)).rejects.toThrow('"commits" is invalid');
});

/** Lists a repository on a mock hub whose every answer is `page`. */
async function lister() {
  const hub = await MockHub.start({});
  const settings = { ...offline, endpoint: hub.endpoint, isOffline: false };
  const client = new HubClient(settings, REPO, new AbortController().signal, () => {});
  return (page, headers = {}) => {
    hub.fault = (_, response) => Boolean(response.writeHead(200, headers).end(page));
    return neededFiles(client, commit);
  };
}

test("a damaged listing gives files that can be fetched into the folder, or is refused", async () => {
  const list = await lister();
  const entries = [
    { type: "file", path: "config.json", size: 2, oid: commit },
    { type: "file", path: "model.safetensors", size: 9, oid: commit, lfs: { oid: "ab".repeat(32), size: 9 } },
    { type: "directory", path: "docs" },
  ];
  const text = JSON.stringify(entries);
  const pages = fc.oneof(
    damagedBytes(Buffer.from(text)),
    damagedJson(entries).map((json) => JSON.stringify(json)),
  );
  const property = fc.asyncProperty(pages, async (page) => {
    for (const { name, byteLength, hash } of (await list(page).catch(refused)) ?? []) {
      expect(encodeURIComponent(name)).not.toMatch(/%2F|^\.*$/);
      expect(`${byteLength} ${hash}`).toMatch(/^\d+ [0-9a-f]{40,64}$/);
    }
  });
  await fc.assert(property, { ...fuzzing(120), examples: [[text.replace('"model.', '"\\ud800.')]] });
});

test("the pages of a listing have one limit together", async () => {
  const list = await lister();
  const page = `[${" ".repeat(2 ** 24)}]`;
  await expect(list(page, { link: '<?more>; rel="next"' })).rejects.toThrow("at most 67108864 bytes in the listing");
});
