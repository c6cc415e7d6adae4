// Finds what a page of the manual says that is not so: commands and flags that k3 lacks, and dead links.
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { createProgram } from "../../packages/cli/src/program.ts";
import { repository } from "../fixtures.ts";
import { read } from "./workspace.ts";

type Command = ReturnType<typeof createProgram>;

const FENCE = /^ *```(\w*)\n([\s\S]*?)^ *```/gm;
const K3 = /(?:^|[|;&({] *|scripts\/|npx )k3 +((?:"[^"]*"|'[^']*'|[^|;&<>#)"'])*)/g;
const FLAG = /(?<![\w-])--[a-z][\w-]*/g;

export function allCommands(command: Command = createProgram()): Command[] {
  return [command, ...command.commands.flatMap((inner) => allCommands(inner))];
}

export function flagsOf(command: Command): string[] {
  return ["--help", ...command.options.flatMap(({ long }) => long ?? [])];
}

/**
 * Shell blocks must parse as they stand. Prose may name a part of a command, so there only the names are checked.
 * A flag that stands alone may also be one of `script`, the source of the program that the page describes.
 */
export function commandFaults(page: string, script = ""): string[] {
  const lines = [...page.matchAll(FENCE)].flatMap(([, language, block]) =>
    language === "sh" ? block.replace(/\\\n/g, " ").split("\n") : [],
  );
  const spans = [...page.replace(FENCE, "").matchAll(/`([^`]+)`/g)].map(([, span]) => span.replace(/\s+/g, " "));
  const otherPrograms = [...lines, ...spans].filter((text) => !text.startsWith("--") && !text.match(K3));
  const known = new Set([...allCommands().flatMap(flagsOf), ...(otherPrograms.join(" ").match(FLAG) ?? [])]);
  return [
    ...lines.flatMap((line) => [...line.matchAll(K3)].flatMap(([, rest]) => parseFaults(rest.trim()))),
    ...spans.filter((span) => /^(scripts\/)?k3 /.test(span)).flatMap(nameFaults),
    ...spans
      .flatMap((span) => (span.startsWith("--") ? (span.match(FLAG) ?? []) : []))
      .flatMap((flag) =>
        known.has(flag) || new RegExp(`\\b${flag.slice(2)}"?: \\{ type:`).test(script) ? [] : `no command has ${flag}`,
      ),
  ];
}

function parseFaults(line: string): string[] {
  const words = (line.match(/"[^"]*"|'[^']*'|\S+/g) ?? []).filter((word) => word !== '"$@"');
  const commands = allCommands();
  for (const command of commands) {
    command.exitOverride().configureOutput({ writeOut: () => {}, writeErr: () => {} });
    if (command.commands.length === 0) command.action(() => {});
  }
  try {
    commands[0].parse(
      words.map((word) => word.replace(/^["']|["']$/g, "")),
      { from: "user" },
    );
    return [];
  } catch (error) {
    return (error as { exitCode?: number }).exitCode === 0 ? [] : [`k3 ${line}: ${(error as Error).message}`];
  }
}

function nameFaults(span: string): string[] {
  let command = createProgram();
  for (const word of span.split(" ").slice(1)) {
    if (command.commands.length === 0 || !/^[a-z]/.test(word)) break;
    const inner = command.commands.find((each) => each.name() === word);
    if (!inner) return [`${span}: there is no command ${word}`];
    command = inner;
  }
  const flags = new Set(allCommands(command).flatMap(flagsOf));
  return (span.match(FLAG) ?? []).flatMap((flag) => (flags.has(flag) ? [] : `${span}: it has no ${flag}`));
}

/** Links, their anchors, and the scripts that the page says to run. */
export function linkFaults(path: string, page: string): string[] {
  const links = [...page.replace(FENCE, "").matchAll(/\]\((?!\w+:)([^)# ]*)(?:#([^) ]*))?[) ]/g)];
  const scripts = page.match(/(?<=\btsx +)(?:benchmarks|tools|packages|examples)\/[\w./-]+/g) ?? [];
  const isDead = ([, file, anchor]: string[]): boolean => {
    const target = file ? join(dirname(path), file) : path;
    return !existsSync(join(repository, target)) || (anchor !== undefined && !anchorsOf(read(target)).includes(anchor));
  };
  return [
    ...links.filter(isDead).map(([link]) => `${link.slice(2, -1)} leads nowhere`),
    ...scripts.filter((script) => !existsSync(join(repository, script))).map((script) => `${script} does not exist`),
  ];
}

function anchorsOf(page: string): string[] {
  const headings = page.replace(FENCE, "").match(/(?<=^#+ ).*/gm) ?? [];
  return headings.map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );
}
