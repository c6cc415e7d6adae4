// A chat with its files, which can be saved and resumed.
import { closeSync, existsSync, realpathSync } from "node:fs";
import { basename } from "node:path";
import { decodeChat, type Part, readBytes } from "@k3-engine/media";
import { Conversation, type ModelInfo } from "@k3-engine/moe-runtime";
import { replaceFile, writing } from "@k3-engine/server/internal";
import type { ChatRequest } from "@k3-engine/tokenizer";
import type { FileFlags } from "../flags/files.ts";
import { type ChatFlags, chatRequestOf } from "../flags/reply.ts";
import { attach } from "../io/files.ts";
import { readText } from "../io/text-input.ts";

const FORMAT = { format: "k3-chat", version: 1 };
/** In characters, files in base64 included. */
const MAX_SAVED_LENGTH = 256_000_000;

/** Each content that has files, as OpenAI's parts. A decoded image cannot be saved. */
const encoded = new WeakMap<object, object[]>();

export class Session {
  /** For the next message. */
  #files: { parts: Part[]; encoded: object }[] = [];

  constructor(
    private readonly info: ModelInfo,
    flags: ChatFlags,
    readonly conversation: Conversation = new Conversation(info.tokenizer, chatRequestOf(flags)),
  ) {}

  static async resume(info: ModelInfo, flags: ChatFlags, path: string): Promise<Session> {
    const { messages, reasoning_effort, computed } = await readSaved(path);
    try {
      const request = await decodeChat({ messages, reasoning_effort: flags.effort ?? reasoning_effort });
      for (const [at, message] of request.messages.entries()) {
        if (message !== messages[at]) encoded.set(message.content as object, messages[at].content as object[]);
      }
      const isIds = (ids: unknown): boolean =>
        Array.isArray(ids) && ids.every((id) => id >>> 0 === id && id < info.vocabularySize);
      const conversation = new Conversation(info.tokenizer, request, [computed ?? []].flat().filter(isIds));
      info.encodePrompt(conversation.ask("Hi").request);
      return new Session(info, flags, conversation);
    } catch (cause) {
      throw new Error(`Cannot resume ${path}. ${(cause as Error).message}`, { cause });
    }
  }

  async read(path: string, { maxSide, pdfPages }: FileFlags): Promise<void> {
    const file_data = readBytes(path).toString("base64");
    const file = { filename: basename(path), file_data, max_side: maxSide, pdf_pages: pdfPages };
    this.#files.push({ parts: await attach(this.info, path, { maxSide, pdfPages }), encoded: { type: "file", file } });
  }

  /** The content of a message, which takes the files that were read since the last. */
  compose(text: string): string | Part[] {
    const files = this.#files.splice(0);
    if (files.length === 0) return text;
    const last = { type: "text", text } as const;
    const content = [...files.flatMap(({ parts }) => parts), last];
    encoded.set(content, [...files.map((file) => file.encoded), last]);
    return content;
  }

  /** It replaces only a file that is a saved chat. */
  async save(path: string): Promise<void> {
    const exists = existsSync(path);
    if (exists) {
      await readSaved(path).catch((cause) => {
        throw new Error(`${path} exists and is no chat that k3 can replace. Name another file.`, { cause });
      });
    }
    const { request, computed } = this.conversation;
    const messages = request.messages.map((each) => ({
      ...each,
      content: encoded.get(each.content as object) ?? each.content,
    }));
    const text = JSON.stringify({ ...FORMAT, ...request, messages, computed });
    if (text.length >= MAX_SAVED_LENGTH)
      throw new Error("The chat's files are too large to save: the limit is 190 MB.");
    writing(path, () => closeSync(replaceFile(exists ? realpathSync(path) : path, 0o600, [text])));
  }
}

async function readSaved(path: string): Promise<ChatRequest & { computed?: number[][] }> {
  const text = await readText(path, MAX_SAVED_LENGTH);
  let found = "another kind of JSON";
  try {
    const saved = JSON.parse(text);
    if (saved?.format === FORMAT.format && saved.version === FORMAT.version && Array.isArray(saved.messages))
      return saved;
    if (saved?.version > FORMAT.version && saved.format === FORMAT.format) found = "a later version of it. Update k3";
  } catch {
    found = "something that is not JSON";
  }
  throw new Error(`Expected a chat that /save wrote in ${path}, found ${found}.`);
}
