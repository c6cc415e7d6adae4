import { expect, test } from "vitest";
import { commandsHeader } from "./commands.test-support.ts";

test("native/commands.h is what the tables of operations and formats give", async () => {
  await expect(commandsHeader()).toMatchFileSnapshot("../native/commands.h");
});
