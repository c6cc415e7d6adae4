// Runs `place`, and kills itself with SIGKILL around its nth write or sync, tearing the write in half.
import fs from "node:fs";
import { open } from "node:fs/promises";
import { place } from "./place.ts";
import { layout } from "./placement.test-support.ts";

const { model, drives, step } = JSON.parse(process.argv[2]);
const handle = await open(process.execPath);
const prototype = Object.getPrototypeOf(handle);
await handle.close();

let [steps, isCounting] = [0, false];
for (const [owner, method] of [
  [prototype, "write"],
  [prototype, "sync"],
  [fs, "write"],
  [fs, "fsync"],
]) {
  const original = owner[method];
  owner[method] = async function (this: unknown, ...args: unknown[]): Promise<unknown> {
    if (!isCounting || ++steps < step) return original.apply(this, args);
    if (method === "write" && owner === fs) fs.writeSync(args[0] as number, (args[1] as Buffer).subarray(0, 100));
    else if (method === "write") await original.call(this, args[0], args[1], 8192, args[3]);
    return process.kill(process.pid, "SIGKILL");
  };
}
await place(model, layout, {
  drives,
  onPlan(): boolean {
    isCounting = true;
    return true;
  },
});
