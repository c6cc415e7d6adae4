import type { Backend, Memory } from "@k3-engine/kernels";

/** Room for one expert in a GPU's own memory. The backend works in order, so it may be released with work pending. */
export interface Slot {
  readonly memory: Memory;
  readonly isKept: boolean;
  /** Counts it to the cache, and no longer as a spare one. */
  keep(): void;
  release(): void;
}

/** The slots of the cache, and spare ones for experts on their way. */
export class GpuSlots {
  readonly #idle: Memory[] = [];
  readonly #taken = { kept: 0, spare: 0 };

  constructor(
    private readonly backend: Backend,
    private readonly slotBytes: number,
    public spare: number,
    /** The cache's share. */
    public capacity: number,
  ) {}

  get isFull(): boolean {
    return this.#taken.kept >= this.capacity;
  }

  take(): Slot | undefined {
    if (this.#taken.spare >= this.spare) return undefined;
    const memory = this.#idle.pop() ?? this.backend.allocate(this.slotBytes);
    let use: "kept" | "spare" = "spare";
    this.#taken.spare++;
    return {
      memory,
      get isKept(): boolean {
        return use === "kept";
      },
      keep: (): void => {
        this.#taken[use]--;
        use = "kept";
        this.#taken.kept++;
      },
      release: (): void => {
        this.#taken[use]--;
        this.#idle.push(memory);
      },
    };
  }

  /** Frees idle slots until at most `count` are left in all. */
  trim(count = this.capacity + this.spare): void {
    const idle = Math.max(0, count - this.#taken.kept - this.#taken.spare);
    for (const memory of this.#idle.splice(idle)) memory.free();
  }
}
