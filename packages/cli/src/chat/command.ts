import { Conversation, type Model, type Turn } from "@k3-engine/moe-runtime";
import { expectTokenizer, inspect, load } from "../engine/load.ts";
import type { EngineFlags } from "../flags/engine.ts";
import { type ChatFlags, chatRequestOf } from "../flags/reply.ts";
import { endWithReader, interruption } from "../io/process.ts";
import { note } from "../io/status.ts";
import { inputLines, MAX_PROMPT_LENGTH } from "../io/text-input.ts";
import { answer, type ReplyFlags, summarize } from "./answer.ts";
import { Editor } from "./editor.ts";
import { Keyboard } from "./keyboard.ts";

type Flags = EngineFlags & ReplyFlags & ChatFlags;

const HELP = `/clear    start a new chat
/resend   send the last message again
/exit     leave
/help     show this
For several lines, end each with \\, put """ around them, or paste them.
Ctrl-C stops a reply or clears the message. On an empty line it leaves, as does Ctrl-D.`;

export async function chat(source: string, flags: Flags): Promise<void> {
  const signal = interruption();
  endWithReader();
  using info = await inspect(source, flags, signal);
  expectTokenizer(info);
  info.encodePrompt(new Conversation(info.tokenizer, chatRequestOf(flags)).ask("Hi").promptIds);
  await using model = await load(info, flags, signal);

  const screen = process.stdin.isTTY ? [process.stderr, process.stdout].find((stream) => stream.isTTY) : undefined;
  await (screen ? chatOnTerminal(model, flags, screen, signal) : chatOnPipe(model, flags, signal));
}

async function chatOnTerminal(
  model: Model,
  flags: Flags,
  screen: NodeJS.WriteStream,
  signal: AbortSignal,
): Promise<void> {
  using keyboard = new Keyboard(screen, signal);
  using editor = new Editor(keyboard, screen);
  let conversation = new Conversation(model.info.tokenizer, chatRequestOf(flags));
  let lastMessage: string | undefined;

  async function send(message: string): Promise<void> {
    lastMessage = message;
    const turn = conversation.ask(message);
    const overflow = overflowOf(turn, model);
    if (overflow) return note(`${overflow} It was not sent. Write a shorter one, or type /clear and then /resend.`);
    const generation = await keyboard.stoppable((stop) => answer(model, conversation, turn, flags, stop));
    signal.throwIfAborted();
    if (generation.tokens.length > 0) summarize(generation, flags);
    else note("Stopped. The message is not in the chat; /resend sends it again.");
  }

  note("Type a message, or /help.");
  for (let text = await editor.read(); text !== undefined; text = await editor.read()) {
    // Only a lone word is a command, so that a message can start with a path.
    const command = /^\/[a-z?]+$/i.exec(text.trim())?.[0];
    if (command === undefined) await send(text);
    else if (command === "/exit") return;
    else if (command === "/help") note(HELP);
    else if (command === "/resend") await (lastMessage ? send(lastMessage) : note("There is no message to send."));
    else if (command === "/clear") {
      conversation = new Conversation(model.info.tokenizer, chatRequestOf(flags));
      note("This is a new chat.");
    } else note(`Expected /clear, /resend, /exit or /help, found ${command}.`);
    screen.write("\n");
  }
}

async function chatOnPipe(model: Model, flags: Flags, signal: AbortSignal): Promise<void> {
  const conversation = new Conversation(model.info.tokenizer, chatRequestOf(flags));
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
