import { CommanderError } from "commander";
import { withFlags } from "./io/messages.ts";
import { exit, guardStandardStreams, Interrupted, UsageError } from "./io/process.ts";
import { createProgram } from "./program.ts";

guardStandardStreams();
try {
  await createProgram().parseAsync();
} catch (error) {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? 0 : 2;
  } else {
    const { name, message } = error instanceof Error ? error : new Error(String(error));
    console.error(`k3: ${withFlags(message)}`);
    const isUsage = error instanceof UsageError || name === "OptionError";
    process.exitCode = error instanceof Interrupted ? error.exitStatus : isUsage ? 2 : 1;
  }
}
await exit();
