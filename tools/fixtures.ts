// Where the checked-in test data lies. It needs no test framework.
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const repository: string = fileURLToPath(new URL("..", import.meta.url));

/** A file or folder under `fixtures/`. */
export function fixture(path: string): string {
  return join(repository, "fixtures", path);
}
