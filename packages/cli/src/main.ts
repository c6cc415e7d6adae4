import { CommanderError } from "commander";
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
    console.error(`k3: ${error instanceof Error ? error.message : error}`);
    process.exitCode = error instanceof Interrupted ? error.exitStatus : error instanceof UsageError ? 2 : 1;
  }
}
await exit();
