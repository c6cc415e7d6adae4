// The built page. This file lies at the top of `src`, so that one path serves the source and the bundle.
import { readFile } from "node:fs/promises";

export const PAGE_FILES = {
  "/": { name: "index.html", type: "text/html" },
  "/page/main.js": { name: "main.js", type: "text/javascript" },
  "/page/style.css": { name: "style.css", type: "text/css" },
} as const;

export function readPageFile(name: string): Promise<string> {
  return readFile(new URL(`../dist/page/${name}`, import.meta.url), "utf8");
}
