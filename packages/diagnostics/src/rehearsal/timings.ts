// What a rehearsal can time. `Rehearsal` describes each.
import type { Engine, Sequence, Task } from "@k3-engine/moe-runtime/internal";
import { Batcher } from "@k3-engine/moe-runtime/internal";
import type { Crowd, Decode, Measurement, RunOptions, SharedMeasurement } from "./contract.ts";
import type { Replay } from "./replay.ts";
import { generateRoutes } from "./routes.ts";

export async function timePrompt(replay: Replay, tokens: number, options: RunOptions): Promise<Measurement> {
  using conversation = begin(replay, tokens, options);
  const { passRows } = replay.engine.ledger;
  return await replay.measure(conversation.routes, tokens, async () => {
    for (let left = tokens; ; left -= passRows) {
      const logits = await conversation.advance(Math.min(passRows, left));
      if (left <= passRows) return logits;
    }
  });
}

export async function timeDecode(replay: Replay, decode: Decode, options: RunOptions): Promise<Measurement> {
  const { tokens, warmUpTokens, drafts = 0, depth = 0 } = decode;
  using conversation = begin(replay, warmUpTokens + tokens, options);
  if (depth > 0) await conversation.skip(depth);
  for (let i = 0; i < warmUpTokens; i++) await conversation.advance(1);
  return await replay.measure(conversation.routes, tokens, async () => {
    for (let left = tokens; ; left -= 1 + drafts) {
      const rows = Math.min(1 + drafts, left);
      const logits = await conversation.advance(rows, rows - 1);
      if (rows === left) return logits.slice(-1);
    }
  });
}

interface Conversation extends Disposable {
  readonly routes: Uint16Array;
  /** Starts it with so many positions of noise, which take none of its routes. */
  skip(positions: number): Promise<void>;
  /** One pass. It gives logits for the last `draftRows`, which are all accepted, and for the row before them. */
  advance(rows: number, draftRows?: number): Promise<Float32Array[]>;
}

function begin(replay: Replay, length: number, { seed, signal, onProgress }: RunOptions): Conversation {
  const routes = replay.routesFor(length, seed);
  const sequence = replay.engine.createSequence();
  let skipped = 0;
  return {
    routes,
    async skip(positions) {
      skipped = positions;
      sequence.extend(Array(positions).fill(0));
      await replay.fillWithNoise(sequence);
    },
    advance(rows, draftRows = 0) {
      const done = sequence.length - skipped;
      const tokens = Array.from({ length: rows }, (_, row) => replay.tokenAt(done + row));
      const onLayer = (share: number): void => onProgress?.((done + share * rows) / length);
      return replay.pass(
        [{ sequence, tokens, logitRows: 1 + draftRows, draftRows }],
        () => routes,
        {
          signal,
          onLayer,
        },
        skipped,
      );
    },
    [Symbol.dispose]: () => sequence[Symbol.dispose](),
  };
}

export async function timeCrowd(
  replay: Replay,
  crowd: Crowd,
  { seed, signal, onProgress }: RunOptions,
): Promise<SharedMeasurement> {
  const { sequences, promptTokens, tokens, inTurn } = crowd;
  const { engine } = replay;
  const { ledger, experts } = engine;
  const length = promptTokens + tokens - 1;
  const conversations = Array.from({ length: sequences }, (_, i) => generateRoutes(replay.shape, length, seed + i));
  const tasks = new Map<Task, Uint16Array>();
  const routesOf = (sequence: Sequence): Uint16Array =>
    tasks.get([...tasks.keys()].find((task) => task.sequence === sequence) as Task) as Uint16Array;
  const passes: SharedMeasurement["passes"][number][] = [];
  let [rowsDone, sequenceBytes] = [0, 0];

  const pass: Engine["pass"] = async (segments, options) => {
    const startMs = performance.now();
    const rows = segments.reduce((sum, { tokens }) => sum + tokens.length, 0);
    const onLayer = (share: number): void =>
      onProgress?.(Math.min(1, (rowsDone + share * rows) / (sequences * length)));
    const logits = await replay.pass(segments, routesOf, { signal: options?.signal, onLayer });
    passes.push({ sequences: segments.length, rows, seconds: (performance.now() - startMs) / 1000 });
    rowsDone += rows;
    sequenceBytes = Math.max(sequenceBytes, ledger.byteLength - ledger.freeBytes);
    return logits;
  };
  const batcher = new Batcher({ ledger, experts, pass, readCounts: () => engine.readCounts() }, { reuseState: false });

  const converse = async (routes: Uint16Array, index: number): Promise<Float32Array> => {
    // A signal of its own, since Node warns of many listeners on one.
    using task = batcher.join({ signal: AbortSignal.any(signal ? [signal] : []) });
    tasks.set(task, routes);
    const text = Array.from({ length }, (_, position) => replay.tokenAt(index + position));
    for (let end = promptTokens; end < length; end++) await task.advance(text.slice(0, end));
    return (await task.advance(text)).logits[0];
  };
  try {
    const measurement = await replay.measure(conversations[0], sequences * tokens, async () => {
      if (!inTurn) return Promise.all(conversations.map(converse));
      const logits = [];
      for (const [index, routes] of conversations.entries()) logits.push(await converse(routes, index));
      return logits;
    });
    return { ...measurement, passes, sequenceBytes };
  } finally {
    for (const task of tasks.keys()) task[Symbol.dispose]();
    await batcher.close();
  }
}
