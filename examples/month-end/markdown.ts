// The report as Markdown.
import type { Block, Item } from "./report.ts";
import { oneLine } from "./words.ts";

const MARKS = {
  title: "# $",
  heading: "## $",
  subheading: "### $",
  paragraph: "$",
  note: "*$*",
  warning: "**$**",
  quote: "> $",
};

/** Text from a ledger or the model, as one line in which nothing is markup. */
function plain(text: string): string {
  return oneLine(text).replace(
    /[\\`*_[\]<>|&~#$]|:(?=\/\/)|(?<=www)\.|^[-+=](?![\da-z€£$])|[.)](?<=^\d+.)(?!\S)/gi,
    "\\$&",
  );
}

function listOf(items: readonly Item[], isNumbered = false, indent = ""): string[] {
  return items.flatMap(({ lead, text, items = [] }, at) => {
    const start = `${indent}${isNumbered ? `${at + 1}.` : "-"} `;
    return [`${start}**${plain(lead)}** ${plain(text)}`, ...listOf(items, false, " ".repeat(start.length))];
  });
}

/** `save` keeps a plot, and returns its URL. */
export function markdownOf(blocks: readonly Block[], save: (svg: string) => string): string {
  const texts = blocks.map((block) => {
    if (block.kind === "plot") return `![The balance, day by day](${save(block.svg)})`;
    if (block.kind === "list") return listOf(block.items, block.isNumbered).join("\n");
    if (block.kind !== "table") return MARKS[block.kind].replace("$", () => plain(block.text));
    const firstTotal = block.rows.length - block.totals;
    const [header, ...rows] = block.rows.map((cells, at) =>
      cells.map((cell) => (at < firstTotal ? plain(cell) : `**${plain(cell)}**`)),
    );
    const rule = header.map((_, at) => (at === 0 ? "---" : "---:"));
    return [header, rule, ...rows].map((cells) => `| ${cells.join(" | ")} |`).join("\n");
  });
  return `${texts.join("\n\n")}\n`;
}
