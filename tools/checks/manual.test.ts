import { dirname } from "node:path";
import { expect, test } from "vitest";
import { allCommands, commandFaults, flagsOf, linkFaults } from "./manual.ts";
import { filesMatching, read } from "./workspace.ts";

const pages = filesMatching(/(?<!\.api|CHANGELOG)\.md$/);

test.each(pages)("%s names only commands, flags and files that exist", (path) => {
  const page = read(path);
  const script = filesMatching(new RegExp(`^${dirname(path)}/run\\.ts$`)).map(read)[0];
  expect([...commandFaults(page, script), ...linkFaults(path, page)]).toEqual([]);
});

test("the manual has every command and flag", () => {
  const manual = filesMatching(/^docs\/.*\.md$/)
    .map(read)
    .join("\n");
  const fullName = (command) => (command.parent ? `${fullName(command.parent)} ${command.name()}` : command.name());
  const names = allCommands().flatMap((command) => [fullName(command), ...flagsOf(command)]);
  expect(names).toContain("k3 bench drives");
  expect(names.filter((name) => !new RegExp(`${name}(?![\\w-])`).test(manual))).toEqual([]);
});

test.each([
  "```sh\nk3 run demo --max-tokenz 3\n```",
  "```sh\necho a | scripts/k3 run demo \\\n  --effort huge\n```",
  "```sh\nk3 run demo --cache 40\n```",
  "```sh\nk3 run\n```",
  "Use `k3 bench disks`.",
  "Use `k3 pull REPO [--exact]`.",
  "Use `--turbo`.",
  "See [this](cli.md#nothing).",
  "See [this](nothing.md).",
  "Run `npx tsx tools/nothing.ts`.",
])("%j is found wrong", (page) => {
  expect([...commandFaults(page), ...linkFaults("docs/cli.md", page)]).toHaveLength(1);
});
