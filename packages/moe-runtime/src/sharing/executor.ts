// Carries out a plan: everything that changes a task's sequence, or waits.
import type { MemoryLedger } from "../memory/ledger.ts";
import { Failures } from "../pass/failures.ts";
import type { PassOptions, Prefix, Segment } from "../pass/segment.ts";
import type { Input } from "../state/prefix.ts";
import type { Sequence } from "../state/sequence.ts";
import type { Member, Plan } from "./plan.ts";
import type { PrefixCache } from "./prefix-cache.ts";
import { type Advance, embeddedRowsOf, releaseBefore, type Task } from "./task.ts";

/** The sequences of a pass share the first number of drafts, and each may have the second in any case. */
const PASS_DRAFTS = 64;
const SEQUENCE_DRAFTS = 8;

/** What the executor needs of an engine. */
export interface PassRunner {
  readonly ledger: MemoryLedger;
  makeRoom?(tokens: number): Promise<void>;
  pass(segments: readonly Segment[], options: PassOptions): Promise<Float32Array[]>;
}

export class Executor {
  constructor(
    private readonly runner: PassRunner,
    private readonly prefixes: PrefixCache | undefined,
  ) {}

  /** Frees, loads and drafts. Returns a segment for each member, or none if the plan has to be made again. */
  async prepare(plan: Plan, tasks: readonly Task[]): Promise<Segment[] | undefined> {
    const { ledger } = this.runner;
    const { members, released, refused } = plan;
    for (const [task, error] of refused) task.leave(error);
    for (const task of tasks) if (task.sequence && released.has(task.sequence)) task.sequence = undefined;
    for (const sequence of released)
      await (this.prefixes ? this.prefixes.release(sequence) : sequence[Symbol.dispose]());

    const inputs: Pick<Segment, "tokens" | "logitRows" | "draftRows" | "embedded">[] = [];
    const mostDrafts = Math.max(SEQUENCE_DRAFTS, Math.floor(PASS_DRAFTS / members.length));
    let { spareBytes } = plan;
    for (const member of members) {
      const { task, start, end } = member;
      const embedded = await embeddedRowsOf(task.options.embedded ?? [], start, end).catch((error) =>
        task.leave(error),
      );
      if (!embedded || !(await this.#load(member))) return undefined;
      let limit = end < task.tokens.length ? 0 : mostDrafts;
      const bytesOf = (drafts: number): number =>
        drafts * ledger.draftBytes + ledger.layout.bytes(end + drafts) - ledger.layout.bytes(end);
      while (limit > 0 && bytesOf(limit) > spareBytes) limit--;
      const drafts = (limit > 0 && (await task.request?.propose?.(limit, members.length))) || [];
      spareBytes -= bytesOf(drafts.length);
      const tokens = [...task.tokens.slice(start, end), ...drafts];
      inputs.push({ tokens, logitRows: 1 + drafts.length, draftRows: drafts.length, embedded });
    }

    const created = new Map<Input, Sequence>();
    return members.map(({ task, start, origin, snapshots }, i) => {
      if (!task.sequence) [task.sequence, task.cachedTokens] = [ledger.createSequence(task), start];
      const prefixes = snapshots.map((snapshot): Prefix => {
        const sequence = ledger.createSequence(task);
        created.set(snapshot, sequence);
        return { sequence, length: snapshot.tokens.length };
      });
      return {
        ...inputs[i],
        sequence: task.sequence,
        origin: origin && { sequence: created.get(origin) ?? (origin as Sequence), length: start },
        snapshots: prefixes.sort((a, b) => a.length - b.length),
      };
    });
  }

  /** Runs the pass, and returns what the members that have reached their last token get. Those that fail leave. */
  async run(
    members: readonly Member[],
    segments: readonly Segment[],
    signal: AbortSignal,
  ): Promise<Map<Member, Omit<Advance, "pass">>> {
    const failures = new Failures(segments);
    const onFailure = (row: number, error: unknown): void => {
      failures.add(row, error);
      for (const [i, { task, end }] of members.entries()) {
        const failure = failures.of(segments[i]);
        if (failure && failure.position < end) task.leave(failure.error);
      }
    };
    const onLayer = (share: number): void => {
      for (const member of members) tellProgress(member, share);
    };
    const logits = await this.runner.pass(segments, { signal, onLayer, onFailure }).catch((error) => {
      for (const { task } of members) task.leave(error);
    });

    const results = new Map<Member, Omit<Advance, "pass">>();
    for (const { origin } of segments) if (origin) this.prefixes?.touch(origin.sequence);
    for (const [i, member] of members.entries()) {
      const { task, start, end } = member;
      const { sequence, tokens, logitRows, snapshots = [] } = segments[i];
      const soundLength = logits ? (failures.of(segments[i])?.position ?? sequence.length) : 0;
      for (const snapshot of snapshots) {
        if (snapshot.length <= soundLength) this.prefixes?.keep(snapshot.sequence);
        else snapshot.sequence[Symbol.dispose]();
      }
      const own = logits?.splice(0, logitRows) ?? [];
      if (soundLength < end) {
        sequence[Symbol.dispose]();
        task.sequence = undefined;
        continue;
      }
      sequence.rewind(soundLength);
      releaseBefore(task.options.embedded ?? [], end);
      const drafts = tokens.slice(end - start, soundLength - start);
      if (end === task.tokens.length) results.set(member, { logits: own.slice(0, 1 + drafts.length), drafts });
    }
    return results;
  }

  /** False if the member's file is of no use after all. */
  async #load({ task, file }: Member): Promise<boolean> {
    if (!file) return true;
    await this.runner.makeRoom?.(file.length);
    const sequence = this.runner.ledger.createSequence(task);
    if (!(await file.load(sequence))) {
      sequence[Symbol.dispose]();
      return false;
    }
    sequence.rewind(file.spared);
    [task.sequence, task.cachedTokens] = [sequence, file.spared];
    return true;
  }
}

/** A caller's callback that throws fails that caller alone. */
function tellProgress({ task, start, end }: Member, share: number): void {
  if (!task.request || task.request.propose) return;
  try {
    task.options.onPromptProgress?.((start + share * (end - start)) / task.tokens.length);
  } catch (error) {
    task.leave(error);
  }
}
