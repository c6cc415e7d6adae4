import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { fixture, scratchFolder } from "../../../tools/test-data.ts";
import { MockHub, REPO } from "../../expert-store/src/hub/mock-hub.test-support.ts";
import { findModel, loadModel } from "./index.ts";

test("loadModel takes a hub name, and records its checksums once", async () => {
  const names = readdirSync(fixture("tiny"));
  const hub = await MockHub.start(
    Object.fromEntries(names.map((name) => [name, readFileSync(fixture(`tiny/${name}`))])),
  );
  vi.stubEnv("HF_ENDPOINT", hub.endpoint);
  vi.stubEnv("HF_HUB_CACHE", join(scratchFolder(), "hub"));
  onTestFinished(() => void vi.unstubAllEnvs());
  const phases = new Set();
  await using model = await loadModel(REPO, { onDownload: ({ phase }) => phases.add(phase) });
  expect([...phases]).toEqual(["fetch", "record"]);
  const onProgress = vi.fn();
  expect(await findModel(REPO, { onProgress })).toBe(model.info.folder);
  expect(onProgress).not.toHaveBeenCalled();
});
