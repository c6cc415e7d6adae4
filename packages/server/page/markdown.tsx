// Markdown becomes elements through its tokens, never through HTML, so no text can turn into markup.
import { Lexer, type MarkedToken, type Token, type Tokens } from "marked";
import { type ComponentChildren, h } from "preact";
import { useMemo, useState } from "preact/hooks";

/** A longer text is shown plain, since it is parsed again with every token. */
const MAX_LENGTH = 200_000;

export function Markdown({ text }: { text: string }) {
  return useMemo(() => {
    try {
      if (text.length <= MAX_LENGTH)
        return <div class="markdown">{all(Lexer.lex(text, { gfm: true, breaks: true }))}</div>;
    } catch {
      // It is nested too deeply.
    }
    return <div class="plain">{text}</div>;
  }, [text]);
}

const all = (tokens: readonly Token[]): ComponentChildren => tokens.map((token) => element(token as MarkedToken));

function element(token: MarkedToken): ComponentChildren {
  switch (token.type) {
    case "space":
    case "def":
      return null;
    case "br":
    case "hr":
      return h(token.type, null);
    case "strong":
    case "em":
    case "del":
    case "blockquote":
      return h(token.type, null, all(token.tokens));
    case "paragraph":
      return <p>{all(token.tokens)}</p>;
    case "heading":
      return h(`h${Math.min(6, token.depth + 1)}`, null, all(token.tokens));
    case "text":
      return token.tokens ? all(token.tokens) : token.raw;
    case "escape":
      return token.text;
    case "checkbox":
      return token.checked ? "☑ " : "☐ ";
    case "codespan":
      return <code>{token.text}</code>;
    case "code":
      return (
        <div class="code">
          <CopyButton text={token.text} />
          <pre>{token.text}</pre>
        </div>
      );
    case "list": {
      const items = token.items.map((item) => h("li", null, all(item.tokens)));
      return token.ordered ? <ol start={Number(token.start)}>{items}</ol> : <ul>{items}</ul>;
    }
    case "table":
      return (
        <div class="table">
          <table>
            <thead>{row(token.header)}</thead>
            <tbody>{token.rows.map(row)}</tbody>
          </table>
        </div>
      );
    // An image is a link too: to load it would tell another host of the chat.
    case "link":
    case "image":
      if (!/^(https?:\/\/|mailto:)/i.test(token.href)) return token.raw;
      return (
        <a href={token.href} title={token.href} target="_blank" rel="noreferrer">
          {token.text ? all(token.tokens) : token.href}
        </a>
      );
    default:
      return <span class="plain">{token.raw}</span>;
  }
}

const row = (cells: Tokens.TableCell[]): ComponentChildren =>
  h("tr", null, ...cells.map(({ header, align, tokens }) => h(header ? "th" : "td", { class: align }, all(tokens))));

export function CopyButton({ text }: { text: string }) {
  const [copied, setCopied] = useState<string>();
  // Over plain HTTP from another machine, the browser gives no clipboard.
  if (!navigator.clipboard) return null;
  return (
    <button type="button" class="quiet" onClick={() => navigator.clipboard.writeText(text).then(() => setCopied(text))}>
      {copied === text ? "Copied" : "Copy"}
    </button>
  );
}
