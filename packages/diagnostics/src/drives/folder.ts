import { stat } from "node:fs/promises";

export async function expectFolder(path: string): Promise<void> {
  if ((await stat(path).catch(() => undefined))?.isDirectory()) return;
  throw new Error(`Expected a folder at ${path}, and found none. Check that its drive is mounted.`);
}
