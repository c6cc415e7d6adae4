import type { Op, Tensor, Weights } from "@k3-engine/kernels";
import { addBias, linear } from "../compute/functions.ts";
import type { Queue, Value } from "../compute/queue.ts";
import { rowsOf } from "../compute/views.ts";
import type { ExpertsSpec } from "../weights/model-weights.ts";

export interface Router {
  readonly gate: Weights;
  readonly logitBias?: Tensor;
  readonly scoring: Op<"route">["scoring"];
  /** Added to the scores to choose the experts, but not to weigh their outputs. */
  readonly bias?: Tensor;
  readonly renormalize: boolean;
  readonly scale: number;
}

export interface Routes {
  readonly layer: number;
  /** The expert of each slot. Row r owns the slots from r * perToken on, best first. */
  readonly ids: Float32Array;
  readonly weights: Value;
}

/** As its `ExpertsSpec` assembles them. */
export type ExpertWeights = Pick<Op<"expert">, "gate" | "up" | "down"> | Pick<Op<"biasedExpert">, "gateUp" | "down">;

export type Apply = (expert: ExpertWeights, slots: number[]) => void;

/** Hears of slots whose expert cannot be read or is corrupt, also after `Apply`. If it throws, the pass fails. */
export type Fail = (error: unknown, slots: number[]) => void;

export interface RowHooks {
  /** Sees each layer's choice before it is used, and may overwrite it to replay recorded routes. */
  onRoutes?(layer: number, ids: Float32Array): void;
  /**
   * Hears of a row whose weights cannot be had. The pass goes on, and that row and the later ones of its sequence come
   * out meaningless: finite, unless it is the pass's only row. Without this hook, the pass fails.
   */
  onFailure?(row: number, error: unknown): void;
}

/** Where a barrier gets its experts. */
export interface Supply {
  /** Settles when the last delivery has been computed and checked, and has given its buffers back. */
  readonly idle?: Promise<void>;
  wantsGuess(layer: number, rows: number): boolean;
  guess(layer: number, ids: Float32Array): void;
  /**
   * Calls `apply` once for each expert in `ids`, as it becomes available. Its bytes last until `queue` has run. Whatever
   * is recorded once this has settled runs after all of them.
   */
  deliver(layer: number, ids: Float32Array, queue: Queue, apply: Apply, fail: Fail): Promise<void>;
}

/**
 * The point in each layer where compute waits for the drives. It is expert-major: each needed expert is read once and
 * applied to all its rows as it lands. Every (row, expert) pair has an output slot of its own and the slots are summed
 * in a fixed order, so the order of arrival cannot change a bit.
 */
export class Barrier {
  /** Settles when the supply has been told of the latest guess. */
  guessing: Promise<void> = Promise.resolve();

  constructor(
    private readonly spec: ExpertsSpec,
    private readonly supply: Supply,
    private readonly hooks: RowHooks = {},
  ) {}

  wantsGuess(layer: number, rows: number): boolean {
    return this.supply.wantsGuess(layer, rows);
  }

  /** Tells the supply what the router would choose for `x`, without waiting for it. */
  guess(layer: number, x: Value, router: Router): void {
    // A failure here fails the queue, and so shows at the pass's next wait.
    this.guessing = this.#choose(x, router).ids.then(
      (ids) => this.supply.guess(layer, ids),
      () => {},
    );
  }

  async route(layer: number, x: Value, router: Router): Promise<Routes> {
    const { ids: chosen, weights } = this.#choose(x, router);
    const [ids] = await Promise.all([chosen, this.guessing, this.supply.idle]);
    this.hooks.onRoutes?.(layer, ids);
    return { layer, ids, weights };
  }

  /** For each row of `x`, the weighted sum of its experts' outputs. */
  async apply(routes: Routes, x: Value): Promise<Value> {
    const { activation } = this.spec;
    return combine(await this.#compute(routes, x, () => ({ kind: "expert", activation })), routes);
  }

  /** The same for the kernels' `biasedExpert`. The biases have a row for each expert. */
  async applyBiased(
    routes: Routes,
    x: Value,
    biases: Record<"gateUp" | "down", Tensor>,
    alpha: number,
  ): Promise<Value> {
    const common = { kind: "biasedExpert", limit: this.spec.activation.limit ?? 0, alpha } as const;
    const out = await this.#compute(routes, x, (expert) => ({ ...common, bias: rowsOf(biases.gateUp, expert, 1) }));
    x.queue.record({ kind: "addBias", x: out, bias: biases.down, ids: x.queue.write(routes.ids, 1), out });
    return combine(out, routes);
  }

  /** Each slot's output. */
  async #compute({ layer, ids }: Routes, x: Value, fieldsOf: (expert: number) => Partial<Op>): Promise<Value> {
    const { queue } = x;
    const outputs = queue.value(ids.length, x.columns);
    // This runs for each expert, and Object.assign is many times as fast as `...`.
    const apply: Apply = (weights, slots) => {
      const own = { x, exact: queue.exact, out: outputs, slots: new Uint32Array(slots) };
      queue.record(Object.assign(own, weights, fieldsOf(ids[slots[0]])) as Op);
    };
    const fail: Fail = (error, slots) => {
      if (!this.hooks.onFailure) throw error;
      for (const slot of slots) {
        queue.record({ kind: "zero", out: rowsOf(outputs, slot, 1) });
        this.hooks.onFailure(Math.floor(slot / this.spec.perToken), error);
      }
    };
    await this.supply.deliver(layer, ids, queue, apply, fail);
    return outputs;
  }

  #choose(x: Value, { gate, logitBias, ...router }: Router): { ids: Promise<Float32Array>; weights: Value } {
    const { queue } = x;
    const [ids, weights] = [queue.value(x.rows, this.spec.perToken), queue.value(x.rows, this.spec.perToken)];
    const logits = logitBias ? addBias(linear(x, gate), logitBias) : linear(x, gate);
    queue.record({ kind: "route", logits, ...router, ids, weights });
    return { ids: queue.read(ids), weights };
  }
}

function combine(slots: Value, { weights }: Routes): Value {
  const out = slots.queue.value(weights.rows, slots.columns);
  slots.queue.record({ kind: "combine", slots, weights, out });
  return out;
}
