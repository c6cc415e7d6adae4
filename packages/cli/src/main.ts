import { CommanderError } from "commander";
import { withFlags } from "./io/messages.ts";
import { exit, Interrupted, UsageError } from "./io/process.ts";
import { createProgram } from "./program.ts";

process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  // A reader that has had enough, such as `head`, is no failure.
  if (error.code !== "EPIPE") console.error(`k3: Cannot write the output (${error.message}). Check where it goes.`);
  process.exit(error.code === "EPIPE" ? 0 : 1);
});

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
