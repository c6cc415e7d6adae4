import type { Backend, Memory } from "@k3-engine/kernels";
import type { Slot } from "./held-expert.ts";

/** Room for experts in a GPU's own memory. */
export class GpuSlots {
  readonly #idle: Memory[] = [];
  #count = 0;
  #capacity: number;

  constructor(
    private readonly backend: Backend,
    private readonly slotBytes: number,
    capacity: number,
  ) {
    this.#capacity = capacity;
  }

  /** Lowering it frees idle slots. */
  set capacity(slots: number) {
    this.#capacity = slots;
    for (; this.#count > slots && this.#idle.length > 0; this.#count--) this.#idle.pop()?.free();
  }

  /** A slot, if `spare` more are left after it. */
  take(spare: number): Slot | undefined {
    if (this.#capacity - this.#count + this.#idle.length <= spare) return undefined;
    if (this.#idle.length === 0) {
      this.#idle.push(this.backend.allocate(this.slotBytes));
      this.#count++;
    }
    const memory = this.#idle.pop() as Memory;
    return { memory, release: () => void this.#idle.push(memory) };
  }
}
