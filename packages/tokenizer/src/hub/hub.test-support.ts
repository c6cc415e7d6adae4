import { cpSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fixture, scratchFolder } from "../../../../tools/test-data.ts";

/** A copy of one of the small tokenizers, in which each named file is rewritten, or removed for `undefined`. */
export function hubFolder(name: string, changes: Record<string, string | undefined> = {}): string {
  const folder = scratchFolder();
  cpSync(fixture(`tokenizer/hub/${name}`), folder, { recursive: true });
  if (name === "kimi") cpSync(fixture("tiny/tiktoken.model"), join(folder, "tiktoken.model"));
  for (const [file, text] of Object.entries(changes)) {
    if (text === undefined) rmSync(join(folder, file));
    else {
      mkdirSync(dirname(join(folder, file)), { recursive: true });
      writeFileSync(join(folder, file), text);
    }
  }
  return folder;
}

export function hubFile(name: string, file: string): string {
  return readFileSync(fixture(`tokenizer/hub/${name}/${file}`), "utf8");
}
