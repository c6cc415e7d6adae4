// A chat template, with the two functions that transformers gives it.
import { Template } from "@huggingface/jinja";
import type { TemplateSource } from "../hub/settings.ts";

// The library's own raise_exception cannot be told from a failure, and its month names follow the user's locale.
const PRELUDE = "{% set raise_exception = host.refuse %}{% set strftime_now = host.strftime %}\n";

class Refusal extends TypeError {}

export class ChatTemplate {
  #parsed: Template | undefined;

  constructor(readonly source: TemplateSource) {}

  mentions(text: string): boolean {
    return this.source.text.includes(text);
  }

  render(variables: Record<string, unknown>): string {
    const { path, text } = this.source;
    const refuse = (reason: string): never => {
      throw new Refusal(`The chat template in ${path} refuses this request: ${reason}`);
    };
    try {
      // Parsed on first use, since plain text needs no template. Python's Jinja reads every line end as LF.
      this.#parsed ??= new Template(PRELUDE + text.replace(/\r\n?/g, "\n"));
      return this.#parsed.render({ ...variables, host: { refuse, strftime } });
    } catch (cause) {
      if (cause instanceof Refusal) throw cause;
      throw new Error(
        `Expected the chat template in ${path} to render this request, found the error "${(cause as Error).message}". ` +
          "Simplify the request, or give the prompt as plain text.",
        { cause },
      );
    }
  }
}

/** The local time, as Python writes it in the C locale. */
function strftime(format: string): string {
  const now = new Date();
  const english = (options: Intl.DateTimeFormatOptions): string => now.toLocaleString("en-US", options);
  const twoDigits = (value: number): string => String(value).padStart(2, "0");
  const fields: Record<string, () => string> = {
    "%Y": () => String(now.getFullYear()),
    "%y": () => twoDigits(now.getFullYear() % 100),
    "%m": () => twoDigits(now.getMonth() + 1),
    "%B": () => english({ month: "long" }),
    "%b": () => english({ month: "short" }),
    "%d": () => twoDigits(now.getDate()),
    "%-d": () => String(now.getDate()),
    "%A": () => english({ weekday: "long" }),
    "%a": () => english({ weekday: "short" }),
    "%H": () => twoDigits(now.getHours()),
    "%M": () => twoDigits(now.getMinutes()),
    "%S": () => twoDigits(now.getSeconds()),
    "%%": () => "%",
  };
  return format.replace(/%-?./g, (code) => {
    const field = fields[code];
    if (!field) throw new Error(`strftime_now has no ${code}`);
    return field();
  });
}
