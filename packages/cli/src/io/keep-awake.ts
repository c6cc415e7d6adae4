// Keeps the machine from sleeping through unattended work.
import { spawn } from "node:child_process";
import { warn } from "./status.ts";

/** Each holds off sleep for as long as the program that it is given runs. */
const INHIBITORS: Partial<Record<NodeJS.Platform, string[]>> = {
  darwin: ["caffeinate", "-i", "-s"],
  linux: ["systemd-inhibit", "--what=sleep:idle", "--who=k3", "--why=Working"],
};

/** That program is `cat` on a pipe from this process, so it ends with us even after SIGKILL. */
export function keepAwake(platform: NodeJS.Platform = process.platform): Disposable {
  const [program, ...args] = INHIBITORS[platform] ?? [];
  if (!program) return { [Symbol.dispose]() {} };
  // In its own session it cannot ask for a password on our terminal.
  const child = spawn(program, [...args, "cat"], { stdio: ["pipe", "ignore", "ignore"], detached: true });
  // A machine without the program has nothing that would put it to sleep, as a rule.
  child.on("error", () => {});
  child.on("exit", (status) => status && warn(`${program} failed, so this machine may sleep. Turn sleep off for now.`));
  child.unref();
  return { [Symbol.dispose]: () => void child.stdin.destroy() };
}
