// `--on-done`. It is read apart from the other flags, since a mistake in those is an end to be told of too.
import { isatty } from "node:tty";
import { parseArgs } from "node:util";
import { runOnDone } from "@k3-engine/server";
import { ending } from "../io/process.ts";
import { warn } from "../io/status.ts";

export function tellOfEnd(args: string[]): void {
  const options = { "on-done": { type: "string" }, out: { type: "string" } } as const;
  const { values } = parseArgs({ args, options, strict: false });
  const { "on-done": command, out } = values;
  if (typeof command !== "string" || ["help", "h", "version", "V", "dry-run", "cancel"].some((flag) => values[flag]))
    return;
  const hadTerminal = isatty(2);
  process.on("uncaughtExceptionMonitor", (error) => (ending.message = `${error}`));
  process.on("exit", (exitStatus) => {
    const { message = "", summary, hasLostStderr } = ending;
    const end = { exitStatus, message, summary, output: typeof out === "string" ? out : undefined };
    try {
      runOnDone(command, { ...end, seconds: process.uptime() }, { quiet: hasLostStderr || hadTerminal !== isatty(2) });
    } catch (error) {
      warn((error as Error).message);
      process.exitCode = exitStatus || 1;
    }
  });
}
