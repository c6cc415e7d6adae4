// Prints the import cycles among the folders of the packages that are named, or of all.
import { folderCycles } from "./boundaries.ts";
import { filesMatching, read } from "./workspace.ts";

const names = process.argv.slice(2).join("|") || "[^/]+";
const paths = filesMatching(new RegExp(`^packages/(${names})/src/.*(?<!\\.test|\\.test-support)\\.ts$`));
const cycles = folderCycles(new Map(paths.map((path) => [path, read(path)])));
for (const cycle of cycles) console.error(cycle);
if (cycles.length > 0) process.exitCode = 1;
