// Runs `place`, and kills itself with SIGKILL around its nth write or sync, tearing the write in half.
import { open } from "node:fs/promises";
import { place } from "./place.ts";
import { layout } from "./placement.test-support.ts";

const { model, drives, step } = JSON.parse(process.argv[2]);
const handle = await open(process.execPath);
const prototype = Object.getPrototypeOf(handle);
await handle.close();

let [steps, isCounting] = [0, false];
for (const method of ["write", "writeFile", "sync"]) {
  const original = prototype[method];
  prototype[method] = async function (this: unknown, ...args: unknown[]): Promise<unknown> {
    if (!isCounting || ++steps < step) return original.apply(this, args);
    if (method === "write") await original.call(this, args[0], args[1], 8192, args[3]);
    if (method === "writeFile") await original.call(this, (args[0] as string).slice(0, 100));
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
