import { CommanderError } from "commander";
import { withFlags } from "./io/messages.ts";
import { ending, exit, guardStandardStreams, Interrupted, UsageError } from "./io/process.ts";
import { createProgram } from "./program.ts";

guardStandardStreams();
try {
  const args = process.argv.slice(2);
  if (args[0] === "batch" && args.some((arg) => arg.startsWith("--on-done")))
    (await import("./jobs/on-done.ts")).tellOfEnd(args);
  await createProgram().parseAsync();
} catch (error) {
  if (error instanceof CommanderError) {
    ending.message = error.message;
    process.exitCode = error.exitCode === 0 ? 0 : 2;
  } else {
    const { name, message } = error instanceof Error ? error : new Error(String(error));
    ending.message = withFlags(message);
    console.error(`k3: ${ending.message}`);
    const isUsage = error instanceof UsageError || name === "OptionError";
    process.exitCode = error instanceof Interrupted ? error.exitStatus : isUsage ? 2 : 1;
  }
}
await exit();
