import { loadModel } from "@k3-engine/moe-runtime";
import { expect, test, vi } from "vitest";
import { fixture } from "../../../../tools/test-data.ts";
import { diagnose } from "./diagnosis.ts";
import { diagnosisToText } from "./wording.ts";

vi.mock("@k3-engine/io-scheduler/internal", async (original) => ({
  ...(await original()),
  rosettaWarning: () => "It runs under Rosetta.",
}));

test("both the report and a load say that Node runs under Rosetta", async () => {
  const options = { backend: "cpu", threads: 1 };
  expect(diagnosisToText(await diagnose(fixture("tiny"), options))).toContain("Warnings\n  ! It runs under Rosetta.");
  const onWarning = vi.fn();
  await using _model = await loadModel(fixture("tiny"), { ...options, onWarning });
  expect(onWarning.mock.calls).toEqual([["It runs under Rosetta."]]);
});
