// The report, in Markdown.
import type { Answer } from "./batch.ts";
import type { Account } from "./reconcile.ts";

/** Text from a ledger or the model, as one line in which nothing is markup. */
function plain(text: string): string {
  return text
    .replace(/[\s\p{Cc}]+/gu, " ")
    .trim()
    .replace(/[\\`*_[\]<>|&~#$]|:(?=\/\/)|(?<=www)\.|^[-+=]|[.)](?<=^\d+.)/gi, "\\$&");
}

/** Why an answer is not a whole review, if it is not. */
export function flawOf(answer: Answer | undefined): string | undefined {
  if (!answer) return "No review yet: k3 stopped early. See its messages, and run the same command to go on.";
  const choice = answer.response?.body.choices?.[0];
  if (!choice) return `The review failed: ${answer.error?.message}`;
  if (choice.finish_reason === "length") return "The review was cut short. Raise --max-tokens or lower --effort.";
  return choice.message.content?.trim() ? undefined : "The model's review is empty.";
}

function section({ name, entries, findings }: Account, answer: Answer | undefined): string[] {
  const dates = entries.map(({ date }) => date).sort();
  const directions = new Set(entries.slice(1).map(({ line }, at) => line > entries[at].line));
  const reordered =
    directions.size > 1 ? " They add up best in another order than the file's, which is used here." : "";
  const flaw = flawOf(answer);
  const text = answer?.response?.body.choices?.[0].message.content ?? "";
  const paragraphs = text.split("\n").map(plain).filter(Boolean);
  return [
    `## ${plain(name)}`,
    `Entries: ${entries.length}, from ${dates[0]} to ${dates.at(-1)}.${reordered}`,
    findings.map((finding) => `- ${plain(finding)}`).join("\n") || "The balances add up, and no entry is repeated.",
    ...(flaw ? [`**${plain(flaw)}**`] : []),
    ...(paragraphs.length > 0 ? [`> ${paragraphs.join("\n>\n> ")}`] : []),
  ];
}

export function render(
  model: string,
  accounts: readonly Account[],
  answers: readonly (Answer | undefined)[],
  leftOut: readonly string[] = [],
): string {
  const table = [
    "| Ledger | Opening | In | Out | Closing | Unexplained | Findings |",
    "| --- | ---: | ---: | ---: | ---: | ---: | ---: |",
    ...accounts.map(
      ({ name, totals, findings }) => `| ${[plain(name), ...Object.values(totals), findings.length].join(" | ")} |`,
    ),
  ];
  const blocks = [
    "# Month-end review",
    `The figures and findings are computed exactly. The quoted reviews are by a model (${plain(model)}) and can be wrong.`,
    table.join("\n"),
    ...(leftOut.length > 0 ? [`Left out, as they are not CSV files: ${leftOut.map(plain).join(", ")}.`] : []),
    ...accounts.flatMap((account, at) => section(account, answers[at])),
  ];
  return `${blocks.join("\n\n")}\n`;
}
