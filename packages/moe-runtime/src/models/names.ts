import { Matrix, Vector } from "../weights/spec.ts";
import { FLOATS, type Storage } from "../weights/storage.ts";

export type MlpSpec = Readonly<Record<"gate_proj" | "up_proj" | "down_proj", Matrix>>;

export type ConnectionSpec = { readonly fn: Matrix; readonly base: Vector; readonly scale: Vector };
export type OutputSpec = { readonly norm: Vector; readonly lm_head: Matrix };

/** A checkpoint that may hold any matrix as `storage` says, and the others as floats. */
export interface Quantization {
  readonly storage: Storage;
  /** Empty where only a config is at hand. */
  readonly tensorNames: ReadonlySet<string>;
}

/** Declares the weights of one PyTorch module, whose tensor names share a prefix. */
export class Names {
  constructor(
    private readonly prefix = "",
    private readonly quantization?: Quantization,
  ) {}

  of(name: string): string {
    return this.prefix ? `${this.prefix}.${name}` : name;
  }

  in(module: string): Names {
    return new Names(this.of(module), this.quantization);
  }

  /** A listed matrix is quantised if it has scales, whatever the config says. Any other is taken to be as `released`. */
  storageOf(module: string, released: Storage = FLOATS): Storage {
    if (!this.quantization) return released;
    const { storage, tensorNames } = this.quantization;
    const isListed = (ending?: string): boolean => tensorNames.has(this.of(`${module}.${ending}`));
    return isListed(storage.scales?.ending) ? storage : isListed(FLOATS.values) ? FLOATS : released;
  }

  matrix(module: string, rows: number, columns: number, released: Storage = FLOATS): Matrix {
    const storage = this.storageOf(module, released);
    return new Matrix(this.of(`${module}.${storage.values}`), rows, columns, false, storage);
  }

  vector(module: string, ...shape: number[]): Vector {
    return new Vector(this.of(`${module}.weight`), shape);
  }

  /** A hyper-connection between `streams` residual streams of this width. */
  connection(name: string, streams: number, width: number): ConnectionSpec {
    const weights = streams * (streams + 2);
    return {
      fn: new Matrix(this.of(`${name}_fn`), weights, streams * width, true),
      base: new Vector(this.of(`${name}_base`), [weights]),
      scale: new Vector(this.of(`${name}_scale`), [3]),
    };
  }

  mlp(width: number, innerWidth: number, released: Storage = FLOATS): MlpSpec {
    return {
      gate_proj: this.matrix("gate_proj", innerWidth, width, released),
      up_proj: this.matrix("up_proj", innerWidth, width, released),
      down_proj: this.matrix("down_proj", width, innerWidth, released),
    };
  }
}
