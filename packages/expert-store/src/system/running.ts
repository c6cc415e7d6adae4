// Long work leaves a note of its progress in the state folder, for other processes to read.
import { randomUUID } from "node:crypto";
import { mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { readdir, rm } from "node:fs/promises";
import { hostname } from "node:os";
import { join } from "node:path";
import { z } from "zod";
import { realPathOf } from "./paths.ts";
import { inspectProcess } from "./processes.ts";
import { readStored } from "./stored.ts";
import { userFolder } from "./user-folders.ts";

/** How far a task is. It holds no text of a prompt or a reply. */
export interface TaskProgress {
  /** Such as `loading`, `answering` or `fetch`. */
  readonly step: string;
  readonly jobs?: { readonly done: number; readonly total: number };
  readonly bytes?: { readonly done: number; readonly total: number };
  /** Those that run or wait. */
  readonly requests?: number;
  /** Generated since the task began. */
  readonly tokens?: number;
  readonly secondsLeft?: { readonly low: number; readonly high: number };
  /** The identity of the loaded weights. */
  readonly weights?: string;
}

export interface RunningTask extends TaskProgress {
  /** `model` is a loaded model, whatever it is used for. */
  readonly kind: "batch" | "server" | "download" | "copy" | "verify" | "model";
  /** A batch's output, a server's URL, a download's repository, or the model's folder. */
  readonly subject: string;
  /** The real path of the model's folder. */
  readonly folder?: string;
  readonly pid: number;
  /** In ISO 8601. */
  readonly since: string;
  /** Over the last minute. */
  readonly tokensPerSecond?: number;
  readonly bytesPerSecond?: number;
}

type TaskName = Pick<RunningTask, "kind" | "subject" | "folder">;

const FORMAT = { format: "k3-task", version: 1 } as const;
const UPDATE_MS = 1000;
/** A wide pass of a large model gives all its tokens at once, after many seconds. */
const RATE_SAMPLES = 60;

const count = z.number().min(0);
const part = z.object({ done: count, total: count }).optional();
const noteSchema = z.object({
  format: z.literal(FORMAT.format),
  version: z.literal(FORMAT.version),
  started: z.string(),
  task: z.object({
    kind: z.enum(["batch", "server", "download", "copy", "verify", "model"]),
    subject: z.string(),
    folder: z.string().optional(),
    pid: z.int32().positive(),
    since: z.string(),
    step: z.string(),
    jobs: part,
    bytes: part,
    requests: count.optional(),
    tokens: count.optional(),
    secondsLeft: z.object({ low: count, high: count }).optional(),
    weights: z.string().optional(),
    tokensPerSecond: count.optional(),
    bytesPerSecond: count.optional(),
  }),
});

/** By host, since a home folder may be shared by several. */
function notesFolder(): string {
  return join(userFolder("state"), "running", encodeURIComponent(hostname()));
}

/** Asks `read` every second. It never fails: a task that cannot write its note only goes unnoticed. */
export async function announceTask(
  name: TaskName,
  read: () => TaskProgress | Promise<TaskProgress>,
): Promise<Disposable> {
  const { pid } = process;
  const folder = notesFolder();
  const path = join(folder, `${pid}-${randomUUID()}.json`);
  const started = (await inspectProcess(pid))?.started;
  const head = {
    ...name,
    folder: name.folder && (await realPathOf(name.folder)),
    pid,
    since: new Date().toISOString(),
  };
  const rates = new Rates();
  let [written, hasEnded] = ["", false];

  async function update(): Promise<void> {
    try {
      const progress = await read();
      const text = JSON.stringify({ ...FORMAT, started, task: { ...head, ...progress, ...rates.after(progress) } });
      if (hasEnded || text === written) return;
      // Synchronous, so that no write can land after the note is removed.
      mkdirSync(folder, { recursive: true, mode: 0o700 });
      writeFileSync(`${path}.new`, text, { mode: 0o600 });
      renameSync(`${path}.new`, path);
      written = text;
    } catch {}
  }

  await update();
  const timer = setInterval(update, UPDATE_MS).unref();
  return {
    [Symbol.dispose](): void {
      hasEnded = true;
      clearInterval(timer);
      try {
        for (const file of [path, `${path}.new`]) rmSync(file, { force: true });
      } catch {}
    },
  };
}

interface ByteProgress<Phase> {
  readonly phase: Phase;
  readonly bytesDone: number;
  readonly totalBytes: number;
}

/** For work that counts bytes. The result's `onProgress` goes in place of the caller's. */
export async function announceTransfer<Phase extends string>(
  name: TaskName,
  options: { onProgress?(progress: ByteProgress<Phase>): void },
): Promise<Disposable & { onProgress(progress: ByteProgress<Phase>): void }> {
  let latest: TaskProgress = { step: "starting" };
  return Object.assign(await announceTask(name, () => latest), {
    onProgress(progress: ByteProgress<Phase>): void {
      latest = { step: progress.phase, bytes: { done: progress.bytesDone, total: progress.totalBytes } };
      options.onProgress?.(progress);
    },
  });
}

class Rates {
  #samples: { ms: number; count: number }[] = [];
  #phase?: string;

  after({ step, bytes, tokens }: TaskProgress): Partial<RunningTask> {
    const now = { ms: performance.now(), count: bytes?.done ?? tokens ?? Number.NaN };
    // Each step counts its bytes from zero, and the wait for a first token says nothing of the rate.
    const phase = bytes ? step : `${Boolean(tokens)}`;
    this.#samples = phase === this.#phase ? [...this.#samples.slice(-RATE_SAMPLES), now] : [now];
    this.#phase = phase;
    const [first] = this.#samples;
    const rate = Number(((1000 * (now.count - first.count)) / (now.ms - first.ms)).toPrecision(3));
    if (!(rate >= 0)) return {};
    if (!bytes) return { tokensPerSecond: rate };
    const left = Math.ceil(Math.max(0, bytes.total - bytes.done) / rate);
    return { bytesPerSecond: rate, secondsLeft: rate > 0 ? { low: left, high: left } : undefined };
  }
}

export async function readTaskNote(path: string): Promise<{ started: string; task: RunningTask } | undefined> {
  try {
    return noteSchema.parse(JSON.parse(String(await readStored(path, ""))));
  } catch {
    return undefined;
  }
}

/** What this user's k3 processes on this machine are doing, oldest first. It removes the notes of killed ones. */
export async function runningTasks(): Promise<RunningTask[]> {
  const tasks: RunningTask[] = [];
  for (const name of await readdir(notesFolder()).catch(() => [])) {
    const path = join(notesFolder(), name);
    const note = name.endsWith(".json") ? await readTaskNote(path) : undefined;
    if (!note) continue;
    if ((await inspectProcess(note.task.pid))?.started === note.started) tasks.push(note.task);
    else await rm(path, { force: true }).catch(() => {});
  }
  return tasks.sort((a, b) => a.since.localeCompare(b.since));
}
