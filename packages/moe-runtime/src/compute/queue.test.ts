import { expect, test } from "vitest";
import { Queue } from "./queue.ts";

/** A queue whose operations are names. The log has what the backend prepared and ran. */
function loggedQueue() {
  const log = [];
  const run = async (ops, { signal }) => {
    signal?.throwIfAborted();
    log.push(`run ${ops}`);
  };
  const prepare = (ops) => {
    log.push(`prepare ${ops}`);
    return (options) => run(ops, options);
  };
  const queue = new Queue({ run, prepare }, undefined, false);
  const ready = {};
  queue.record("router");
  queue.hold(new Promise((resolve, reject) => Object.assign(ready, { resolve, reject })));
  queue.record("sum");
  queue.submit(() => log.push("free"));
  queue.record("attention");
  return { queue, log, ready };
}

test("held operations are prepared at once, and run after those that went ahead", async () => {
  const { queue, log, ready } = loggedQueue();
  expect(await queue.runAhead(() => queue.record("expert"))).toBeUndefined();
  const finished = queue.finish();
  expect(log).toEqual(["run router", "prepare sum", "run expert", "prepare attention"]);
  ready.resolve();
  await finished;
  expect(log.slice(4)).toEqual(["run sum", "free", "run attention"]);
});

test("nothing held runs after the wait has failed, and its memory is still freed", async () => {
  const { queue, log, ready } = loggedQueue();
  ready.reject(new Error("no drive"));
  await expect(queue.finish()).rejects.toThrow("no drive");
  expect(log.filter((line) => !line.startsWith("prepare"))).toEqual(["run router", "free"]);
});
