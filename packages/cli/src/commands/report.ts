import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { basename } from "node:path";
import { summarizeTrace, summaryToHtml, summaryToText, traceToPerfetto } from "@k3-engine/io-scheduler/instruments";
import prettyBytes from "pretty-bytes";
import { expectDistinctFiles, OutputFile } from "../io/output-file.ts";
import { UsageError } from "../io/process.ts";
import { note, Progress } from "../io/status.ts";

/** A smaller trace is read before a progress line could be. */
const PROGRESS_FROM_BYTES = 50e6;

async function* chunksOf(path: string, label: string): AsyncGenerator<Uint8Array> {
  const { size } = await stat(path);
  using progress = size >= PROGRESS_FROM_BYTES ? new Progress(label) : undefined;
  let bytesRead = 0;
  for await (const chunk of createReadStream(path)) {
    bytesRead += chunk.length;
    progress?.update(Math.min(1, bytesRead / size), prettyBytes(bytesRead));
    yield chunk;
  }
}

function refuse(path: string, cause: NodeJS.ErrnoException): never {
  const message = cause.code
    ? `Cannot read ${path} (${cause.code}). Name a file that k3 run --trace wrote.`
    : `${path}: ${cause.message}`;
  throw new Error(message, { cause });
}

export async function report(path: string, flags: { html?: string; perfetto?: string; json?: boolean }): Promise<void> {
  expectDistinctFiles({ "the trace": path, "--html": flags.html, "--perfetto": flags.perfetto });
  const input = await stat(path).catch((cause) => refuse(path, cause));
  if (flags.perfetto !== undefined && !input.isFile() && !input.isDirectory()) {
    throw new UsageError(`--perfetto reads the trace a second time, and ${path} is a stream. Save it to a file first.`);
  }
  // Before any output is opened, so that swapped arguments leave no file behind.
  const summary = await summarizeTrace(chunksOf(path, "Reading the trace")).catch((cause) => refuse(path, cause));
  if (flags.html !== undefined) {
    await using file = await OutputFile.open(flags.html);
    await file.write(summaryToHtml(summary, { title: basename(path) }));
    note(`Wrote ${flags.html}. Open it in a browser.`);
  }
  if (flags.perfetto !== undefined) {
    await using file = await OutputFile.open(flags.perfetto);
    for await (const text of traceToPerfetto(chunksOf(path, "Exporting"))) await file.write(text);
    note(`Wrote ${flags.perfetto}. Open it at https://ui.perfetto.dev.`);
  }
  process.stdout.write(flags.json ? `${JSON.stringify({ ...summary, plots: undefined })}\n` : summaryToText(summary));
}
