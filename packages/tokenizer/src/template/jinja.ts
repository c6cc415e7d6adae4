// A chat template, with the two functions that transformers gives it.
import { Template } from "@huggingface/jinja";
import type { TemplateSource } from "../hub/settings.ts";
import { formatTime } from "../time.ts";

// The library's own raise_exception cannot be told from a failure, and its month names follow the user's locale.
const PRELUDE = "{% set raise_exception = host.refuse %}{% set strftime_now = host.strftime %}\n";

class Refusal extends TypeError {}

export class ChatTemplate {
  #parsed: Template | undefined;

  constructor(readonly source: TemplateSource) {}

  mentions(text: string): boolean {
    return this.source.text.includes(text);
  }

  render(variables: Record<string, unknown>, now: string): string {
    const { path, text } = this.source;
    const refuse = (reason: string): never => {
      throw new Refusal(`The chat template in ${path} refuses this request: ${reason}`);
    };
    try {
      // Parsed on first use, since plain text needs no template. Python's Jinja reads every line end as LF.
      this.#parsed ??= new Template(PRELUDE + text.replace(/\r\n?/g, "\n"));
      return this.#parsed.render({
        ...variables,
        host: { refuse, strftime: (format: string) => formatTime(format, now) },
      });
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
