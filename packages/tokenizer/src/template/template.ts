// A chat template, with the variables and functions that transformers gives it.
import type { TemplateSource } from "../hub/settings.ts";
import { renderTemplate } from "../jinja/render.ts";
import { parseTemplate, type Statement } from "../jinja/syntax.ts";
import { callable, fromJs, str, type Value } from "../python/values.ts";
import { formatTime } from "../time.ts";

class Refusal extends TypeError {}

export class ChatTemplate {
  #parsed: Statement[] | undefined;

  constructor(
    readonly source: TemplateSource,
    private readonly namedTokens: Record<string, string>,
  ) {}

  mentions(text: string): boolean {
    return this.source.text.includes(text);
  }

  render(variables: object, now: string): string {
    const { path, text } = this.source;
    const functions = {
      strftime_now: callable("format", (format) => formatTime(str(format), now)),
      raise_exception: callable("message", (reason) => {
        throw new Refusal(`The chat template in ${path} refuses this request: ${str(reason)}`);
      }),
    };
    try {
      // Parsed on first use, since plain text needs no template.
      this.#parsed ??= parseTemplate(text);
      const given = fromJs({ ...this.namedTokens, ...variables }) as Map<string, Value>;
      return renderTemplate(this.#parsed, [...Object.entries(functions), ...given]);
    } catch (cause) {
      if (cause instanceof Refusal) throw cause;
      throw new TypeError(
        `Expected the chat template in ${path} to render this request, found the error "${(cause as Error).message}". ` +
          "Simplify the request, or give the prompt as plain text.",
        { cause },
      );
    }
  }

  /** Renders a made-up chat, to see how the template writes it. Empty if the template does not take it. */
  probe(messages: readonly object[], variables: object = {}): string {
    try {
      return this.render(
        { messages, tools: null, documents: null, add_generation_prompt: false, ...variables },
        "2026-01-01",
      );
    } catch {
      return "";
    }
  }
}
