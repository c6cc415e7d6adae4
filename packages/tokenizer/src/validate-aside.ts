// `validate` in a worker, since Ajv cannot pause while it loads, compiles a schema or tries a pattern.
import { once } from "node:events";
import { Worker } from "node:worker_threads";
import type { Claim } from "./schema/validate.ts";

let worker: Worker | undefined;
let lastTurn: Promise<unknown> = Promise.resolve();

export async function validateAside(claims: readonly Claim[]): Promise<string | undefined> {
  if (claims.length === 0) return undefined;
  const turn = lastTurn.then(async () => {
    worker ??= new Worker(new URL("../dist/validate-worker.js", import.meta.url), { execArgv: [] });
    worker.postMessage(claims);
    worker.ref();
    const [fault]: (string | undefined)[] = await once(worker, "message");
    worker.unref();
    return fault;
  });
  lastTurn = turn.catch(() => {
    worker = undefined;
  });
  return await turn;
}
