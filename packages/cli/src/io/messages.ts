// A library's message names its own option, in backticks. The user of a command needs the flag.
import type { Command } from "commander";

/** The options whose flags have other names. */
const FLAG_NAMES: Record<string, string> = { drives: "drive", stateFolder: "state", stateBytes: "stateSize" };
let flags = new Map<string, string | undefined>();

export function nameFlagsOf({ options }: Command): void {
  flags = new Map(options.map((option) => [option.attributeName(), option.long]));
}

/** Turns `maxTokens` into --max-tokens and `backend: "cpu"` into --backend cpu, if the command has those flags. */
export function withFlags(message: string): string {
  return message.replace(/`(\w+)(?:: "?([^`"]+)"?)?`/g, (written, name: string, value?: string) => {
    const flag = flags.get(FLAG_NAMES[name] ?? name);
    if (flag === undefined) return written;
    return value === undefined || value === "true" ? flag : `${flag} ${value === "false" ? "none" : value}`;
  });
}
