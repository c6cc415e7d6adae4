import { expect, test } from "vitest";
import { loadStandIn } from "../metal/stand-in.test-support.ts";
import { expectBadArgumentsRefused } from "./addon.test-support.ts";

test("the Metal addon refuses bad arguments, and leaves nothing behind", async () => {
  const standIn = await loadStandIn();
  standIn.play({});
  await expectBadArgumentsRefused(standIn);
  expect(standIn.report()).toMatchObject({ violations: [], alive: [] });
});
