import { join } from "node:path";
import { expect, test } from "vitest";
import { fixture } from "../../../../tools/test-data.ts";
import { knownFile } from "../../../expert-store/src/system/known-models.ts";
import { readTaskNote } from "../../../expert-store/src/system/running.ts";
import { historyFile } from "./history.ts";

test("the samples of the state folder's notes open", async () => {
  const folder = fixture("formats/state");
  expect((await historyFile.read(folder)).runs).toMatchObject([{ pace: { tokenSeconds: 0.7 }, replyTokens: 120 }]);
  expect((await knownFile.read(folder)).models).toMatchObject([{ folder: "/models/tiny", repo: "owner/tiny" }]);
  expect((await readTaskNote(join(folder, "task.json"))).task).toMatchObject({ jobs: { done: 12, total: 20 } });
});
