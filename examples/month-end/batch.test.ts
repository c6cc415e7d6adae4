import { spawn } from "node:child_process";
import { EventEmitter } from "node:events";
import { expect, test, vi } from "vitest";
import { scratchFolder } from "../../tools/test-data.ts";
import { review } from "./batch.ts";

vi.mock("node:child_process");

test.each(["SIGINT", "SIGTERM"])(
  "k3 is stopped, and a %s to the whole process group does not reach it twice",
  async (name) => {
    const child = Object.assign(new EventEmitter(), { kill: vi.fn(() => child.emit("exit", 1)) });
    vi.mocked(spawn).mockReturnValue(child);
    const stop = new AbortController();
    const reviews = review([], { model: "demo", workFolder: scratchFolder(), engineFlags: [], signal: stop.signal });
    stop.abort(name);
    await expect(reviews).rejects.toBe(name);
    expect(child.kill.mock.calls).toEqual([["SIGINT", "SIGTERM"].filter((other) => other !== name)]);
  },
);
