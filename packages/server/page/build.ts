// Bundles the page into dist/page, with the licences of the libraries in it.
import { readFileSync } from "node:fs";
import { build } from "esbuild";

const LIBRARIES = ["preact/LICENSE", "marked/LICENSE", "idb-keyval/LICENCE"];
const licences = LIBRARIES.map((path) => `/*! ${path}\n${readFileSync(`node_modules/${path}`, "utf8")}*/`);

await build({
  entryPoints: ["page/main.tsx", "page/style.css", "page/index.html"],
  outdir: "dist/page",
  loader: { ".html": "copy" },
  banner: { js: licences.join("\n") },
  target: ["chrome111", "firefox121", "safari16.4"],
  format: "esm",
  bundle: true,
  minify: true,
  logLevel: "warning",
});
