// The flags that put images, PDFs and text files before a prompt.
import type { DecodeOptions } from "@k3-engine/media";
import { type Command, Option } from "commander";
import { wholeNumber } from "./values.ts";

export interface NamedFile extends Pick<DecodeOptions, "only"> {
  readonly path: string;
}

export interface FileFlags extends Pick<DecodeOptions, "maxSide" | "pdfPages"> {
  /** Either has the files of both flags, in the order given. */
  readonly image?: NamedFile[];
  readonly file?: NamedFile[];
}

export function fileFlags(command: Command): Command {
  const files: NamedFile[] = [];
  const flag = (name: string, what: string, only?: "image"): Option =>
    new Option(name, `${what} to go before the prompt; repeatable (implies --chat)`)
      .argParser((path) => files.push({ path, only }) && files)
      .implies({ chat: true });
  return decodingFlags(
    command
      .addOption(flag("--image <file>", "an image", "image"))
      .addOption(flag("--file <file>", "a text, PDF or image")),
  );
}

export function decodingFlags(command: Command): Command {
  const pages = new Option(
    "--pdf-pages <as>",
    "what a PDF's pages become (default: auto, where only scans are images)",
  );
  return command.addOption(maxSideFlag()).addOption(pages.choices(["auto", "images", "text"]));
}

export function maxSideFlag(): Option {
  return new Option("--max-side <pixels>", "shrink images to this on their longer side").argParser(wholeNumber(1));
}
