import { homedir } from "node:os";
import type { Part } from "@k3-engine/media";
import type { Model, Turn } from "@k3-engine/moe-runtime";
import { expectTokenizer, inspect, load } from "../engine/load.ts";
import type { EngineFlags } from "../flags/engine.ts";
import type { FileFlags } from "../flags/files.ts";
import type { ChatFlags } from "../flags/reply.ts";
import { withFlags } from "../io/messages.ts";
import { endWithReader, interruption } from "../io/process.ts";
import { note } from "../io/status.ts";
import { inputLines, MAX_PROMPT_LENGTH } from "../io/text-input.ts";
import { answer, type ReplyFlags, summarize } from "./answer.ts";
import { Editor } from "./editor.ts";
import { Keyboard } from "./keyboard.ts";
import { Session } from "./session.ts";

type Flags = EngineFlags & ReplyFlags & ChatFlags & FileFlags & { readonly resume?: string };

const HELP = `/read FILE     put a text file, a PDF or an image before the next message
/save FILE     save the chat
/resume FILE   go on with a saved chat
/clear         start a new chat
/resend        send the last message again
/exit          leave
/help          show this
For several lines, end each with \\, put """ around them, or paste them.
Ctrl-C stops a reply or clears the message. On an empty line it leaves, as does Ctrl-D.`;

export async function chat(source: string, flags: Flags): Promise<void> {
  const signal = interruption();
  endWithReader();
  using info = await inspect(source, flags, signal);
  expectTokenizer(info);
  const session =
    flags.resume === undefined ? new Session(info, flags) : await Session.resume(info, flags, flags.resume);
  // `resume` has checked its own chat.
  if (flags.resume === undefined) info.encodePrompt(session.conversation.ask("Hi").request);
  await using model = await load(info, flags, signal);

  const screen = process.stdin.isTTY ? [process.stderr, process.stdout].find((stream) => stream.isTTY) : undefined;
  await (screen ? chatOnTerminal(model, session, flags, screen, signal) : chatOnPipe(model, session, flags, signal));
}

async function chatOnTerminal(
  model: Model,
  session: Session,
  flags: Flags,
  screen: NodeJS.WriteStream,
  signal: AbortSignal,
): Promise<void> {
  using keyboard = new Keyboard(screen, signal);
  using editor = new Editor(keyboard, screen);
  let lastMessage: string | Part[] | undefined;

  async function send(message: string | Part[]): Promise<void> {
    lastMessage = message;
    const { conversation } = session;
    const turn = conversation.ask(message);
    const overflow = overflowOf(turn, model);
    if (overflow) return note(`${overflow} It was not sent. Write a shorter one, or type /clear and then /resend.`);
    const generation = await keyboard.stoppable((stop) => answer(model, conversation, turn, flags, stop));
    signal.throwIfAborted();
    if (generation.tokens.length > 0) summarize(generation, flags);
    else note("Stopped. The message is not in the chat; /resend sends it again.");
  }

  async function obey(command: string, path: string): Promise<string> {
    if (["/read", "/save", "/resume"].includes(command) && path === "") return `Name a file: ${command} FILE.`;
    if (command === "/read") return session.read(path, flags).then(() => "It goes before your next message.");
    if (command === "/save") return session.save(path).then(() => `Saved. To go on later, add --resume ${path}.`);
    if (command === "/resume") {
      session = await Session.resume(model.info, flags, path);
      return recap(session);
    }
    if (command === "/help") return HELP;
    if (command === "/resend" && path === "") return "There is no message to send.";
    if (command !== "/clear" || path !== "") {
      return "That is no command, and was not sent. /help lists them. To send it as a message, start it with a space.";
    }
    session = new Session(model.info, flags);
    return "This is a new chat.";
  }

  if (flags.resume !== undefined) note(recap(session));
  note("Type a message, or /help.");
  for (let text = await editor.read(); text !== undefined; text = await editor.read()) {
    // A message may start with a path such as /etc/hosts, or have several lines.
    const [, word, rest = ""] = /^(\/[^\s/*]*)([ \t].*)?$/.exec(text) ?? [];
    const [command, path] = [word?.toLowerCase(), pathOf(rest.trim())];
    if (command === undefined) await send(session.compose(text));
    else if (command === "/exit" && path === "") return;
    else if (command === "/resend" && path === "" && lastMessage) await send(lastMessage);
    else note(await obey(command, path).catch((error) => withFlags(error.message)));
    screen.write("\n");
  }
}

/** A terminal quotes or escapes the path of a file that is dropped on it. */
function pathOf(typed: string): string {
  const quoted = /^(["'])(.*)\1$/.exec(typed)?.[2];
  return (quoted ?? typed.replace(/\\(.)/g, "$1")).replace(/^~(?=\/)/, homedir);
}

function recap({ conversation: { request } }: Session): string {
  const last = request.messages.at(-1)?.content;
  const end = typeof last === "string" ? last.slice(-300).replace(/[^\P{Cc}\n]/gu, " ") : "";
  return `Resumed. Messages so far: ${request.messages.length}.${end && ` The last ends:\n${end}`}`;
}

async function chatOnPipe(model: Model, { conversation }: Session, flags: Flags, signal: AbortSignal): Promise<void> {
  let count = 0;
  for await (const { text } of inputLines(MAX_PROMPT_LENGTH, signal)) {
    count++;
    const turn = conversation.ask(text);
    const overflow = overflowOf(turn, model);
    if (overflow) throw new Error(`Message ${count}: ${overflow} Send it and the rest to a new chat.`);
    const generation = await answer(model, conversation, turn, flags, signal);
    signal.throwIfAborted();
    if (summarize(generation, flags)) process.exitCode = 1;
  }
}

function overflowOf({ promptIds: ids }: Turn, { info: { contextLimit } }: Model): string | undefined {
  if (ids.length < contextLimit) return undefined;
  return `With this message the chat has ${ids.length} tokens, and the context limit is ${contextLimit} for chat and reply together.`;
}
