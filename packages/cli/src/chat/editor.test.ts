import { PassThrough } from "node:stream";
import { expect, test } from "vitest";
import { Editor } from "./editor.ts";

const typed = (text) => [...text].map((sequence) => (sequence === "\n" ? { name: "return" } : { sequence }));
const control = (name) => ({ ctrl: true, name });

test.each([
  ["lines, without the blank ones", typed("a\n \n\nb\n"), ["a", "b"]],
  ["a backslash", typed("a\\\n\\\n b\nc\n"), ["a\n\n b", "c"]],
  ["quotes", typed('"""\na\\\n\nb"""\n"""c"""\n'), ["a\\\n\nb", "c"]],
  ["a paste, whose marks are text", ['"""a\\\r\n/exit\r\tb\\', ...typed("\n")], ['"""a\\\n/exit\n\tb\\']],
  ["text around a paste", [...typed("Sum: "), "1\n2\n", ...typed("Thanks\n")], ["Sum: 1\n2\nThanks"]],
  ["a pasted escape", ["a\x1b[2J", ...typed("\n")], ["a\uFFFD[2J"]],
  ["history and editing", [...typed("ab\n"), { name: "up" }, { name: "left" }, ...typed("x\n")], ["ab", "axb"]],
  ["Ctrl-C in a message", [...typed('"""a\nb'), control("c"), ...typed("c\n")], ["c"]],
  ["Ctrl-D in a message", [...typed("a\\\n"), control("d"), ...typed("b\n")], ["a\nb"]],
  ["Ctrl-C on an empty line", [control("c"), ...typed("a\n")], []],
  ["Ctrl-D on an empty line", [control("d"), ...typed("a\n")], []],
])("reads %s", async (_, strokes, expected) => {
  using editor = new Editor({ next: async () => strokes.shift() }, new PassThrough().resume());
  const messages = [];
  for (let text = await editor.read(); text !== undefined; text = await editor.read()) messages.push(text);
  expect(messages).toEqual(expected);
});
