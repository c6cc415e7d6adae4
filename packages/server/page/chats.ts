// The conversations. The browser stores them, and the server holds only the answers that are being written.
import { createStore, del, get, set, values } from "idb-keyval";
import type { AnswerEnd, AnswerUpdate, RequestState } from "../src/http/page-data.ts";
import { changed } from "./changes.ts";
import { call, Refusal, server, sleep } from "./server.ts";

export interface Turn {
  /** Of the answer. */
  readonly id: string;
  readonly text: string;
  readonly files: readonly File[];
  /** Whether the server has had the whole request. */
  isSent?: boolean;
  reasoning: string;
  content: string;
  state?: RequestState;
  end?: AnswerEnd;
}

export interface Chat {
  readonly version: 1;
  readonly id: string;
  readonly createdMs: number;
  effort?: string;
  turns: Turn[];
}

const SAVE_MS = 5000;
/** A fast model's tokens come several to a request. */
const PAUSE_MS = 60;
const store = createStore("k3", "chats");
const otherTabs = new BroadcastChannel("k3-chats");
const followed = new WeakSet<Turn>();

/** Unlike `randomUUID`, this works over plain HTTP. */
const randomId = (): string =>
  Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");
const emptyChat = (effort?: string): Chat => ({ version: 1, id: randomId(), createdMs: Date.now(), effort, turns: [] });

export const chats = {
  /** The newest first. */
  all: [] as Chat[],
  open: emptyChat(),
  trouble: undefined as string | undefined,
};

function storageFailed(error: Error): undefined {
  chats.trouble = `This browser does not store the chat (${error.name}), so a reload will lose it.`;
  changed();
}

export async function loadChats(): Promise<void> {
  const stored = (await values<Chat>(store).catch(storageFailed)) ?? [];
  for (const chat of stored) adopt(chat);
  openChat(sessionStorage.getItem("chat") ?? chats.all[0]?.id);
  otherTabs.onmessage = async ({ data: id }) => {
    const chat = await get<Chat>(id, store);
    if (chat) adopt(chat);
    else forget(id);
    changed();
  };
}

/** Takes a stored chat. Its turns that this tab is following already stay as they are. */
function adopt(stored: Chat): void {
  if (stored.version !== 1) return;
  const chat = chats.all.find(({ id }) => id === stored.id) ?? stored;
  chat.turns = stored.turns.map((turn) => chat.turns.find(({ id }) => id === turn.id) ?? turn);
  chats.all = [...new Set([...chats.all, chat])].sort((a, b) => b.createdMs - a.createdMs);
  for (const turn of chat.turns) if (!turn.end) void follow(chat, turn);
}

function forget(id: string): void {
  for (const chat of chats.all) if (chat.id === id) chat.turns = [];
  chats.all = chats.all.filter((chat) => chat.id !== id);
  if (chats.open.id === id) openChat();
}

/** Without an id, a new one. */
export function openChat(id?: string): void {
  chats.open = chats.all.find((chat) => chat.id === id) ?? emptyChat(chats.open.effort);
  sessionStorage.setItem("chat", chats.open.id);
  changed();
}

async function save(chat: Chat): Promise<void> {
  changed();
  await (chat.turns.length > 0 ? set(chat.id, chat, store) : del(chat.id, store)).catch(storageFailed);
  otherTabs.postMessage(chat.id);
}

/** Takes turns out of the chat, and out of the server's memory. */
export function removeTurns(chat: Chat, turns: readonly Turn[]): void {
  for (const { id } of turns) call("DELETE", `answers/${id}`).catch(() => {});
  chat.turns = chat.turns.filter((turn) => !turns.includes(turn));
  if (chat.turns.length === 0) forget(chat.id);
  void save(chat);
}

/** `replaced` is an earlier try at the same message. */
export async function send(chat: Chat, text: string, files: readonly File[], replaced?: Turn): Promise<void> {
  const turn: Turn = { id: randomId(), text, files, reasoning: "", content: "" };
  chat.turns.push(turn);
  if (replaced) removeTurns(chat, [replaced]);
  if (!chats.all.includes(chat)) chats.all.unshift(chat);
  await save(chat);
  await follow(chat, turn);
}

export async function stop(chat: Chat, turn: Turn): Promise<void> {
  try {
    await call("POST", `answers/${turn.id}/stop`);
  } catch {
    turn.end ??= { reason: "stopped" };
    await save(chat);
  }
}

/** Asks for the answer, unless the server has it, and collects its text to the end. */
async function follow(chat: Chat, turn: Turn): Promise<void> {
  if (followed.has(turn)) return;
  followed.add(turn);
  const isOpen = (): boolean => !turn.end && chat.turns.includes(turn);
  for (let savedMs = 0; isOpen(); await sleep(PAUSE_MS)) {
    try {
      if (!turn.isSent) await call("PUT", `answers/${turn.id}`, await requestOf(chat, turn));
      turn.isSent = true;
      const lengths = `reasoning=${turn.reasoning.length}&content=${turn.content.length}`;
      const { reasoning, content, state, end } = await call<AnswerUpdate>("GET", `answers/${turn.id}?${lengths}`);
      if (!isOpen()) break;
      Object.assign(turn, { reasoning: turn.reasoning + reasoning, content: turn.content + content, state, end });
    } catch (error) {
      if (error instanceof Refusal) turn.end ??= { reason: "error", message: error.message };
      else await sleep(1000);
    }
    changed();
    if (!chat.turns.includes(turn) || (!turn.end && Date.now() - savedMs < SAVE_MS)) continue;
    savedMs = Date.now();
    await save(chat);
  }
  // It may have been stopped while its request was on the way.
  if (!turn.end || turn.end.reason === "stopped") call("POST", `answers/${turn.id}/stop`).catch(() => {});
}

async function requestOf(chat: Chat, last: Turn): Promise<Blob> {
  const messages = [];
  for (const turn of chat.turns) {
    const { text, files, reasoning, content } = turn;
    // A message that got no reply, such as one that was too long, would spoil every later one.
    if (turn !== last && !reasoning && !content) continue;
    const parts = [...(await Promise.all(files.map(partOf))), ...(text ? [{ type: "text", text }] : [])];
    messages.push({ role: "user", content: files.length > 0 ? parts : text });
    if (turn !== last) messages.push({ role: "assistant", content, reasoning_content: reasoning || undefined });
  }
  const effort = server.status?.efforts.find((known) => known === chat.effort);
  const body = new Blob([JSON.stringify({ messages, reasoning_effort: effort })], { type: "application/json" });
  if (body.size <= (server.status?.maxBodyBytes ?? Number.POSITIVE_INFINITY)) return body;
  throw new Refusal(413, "With its files, this chat is larger than the server takes. Start a new one.");
}

function partOf(file: File): Promise<object> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ type: "file", file: { filename: file.name, file_data: reader.result } });
    reader.onerror = () => reject(new Refusal(400, `The browser has lost ${file.name}. Attach it again.`));
    reader.readAsDataURL(file);
  });
}
