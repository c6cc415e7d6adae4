// The thread in which `validateAside` runs.
import { parentPort } from "node:worker_threads";
import { type Claim, validate } from "./validate.ts";

parentPort?.on("message", (claims: Claim[]) => parentPort?.postMessage(validate(claims)));
