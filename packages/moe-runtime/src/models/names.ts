import { Matrix, Vector } from "../weights/spec.ts";
import { FLOATS, type Storage } from "../weights/storage.ts";

export type MlpSpec = Readonly<Record<"gate_proj" | "up_proj" | "down_proj", Matrix>>;

/** Declares the weights of one PyTorch module, whose tensor names share a prefix. */
export class Names {
  constructor(private readonly prefix = "") {}

  of(name: string): string {
    return this.prefix ? `${this.prefix}.${name}` : name;
  }

  in(module: string): Names {
    return new Names(this.of(module));
  }

  matrix(module: string, rows: number, columns: number, storage: Storage = FLOATS): Matrix {
    return new Matrix(this.of(`${module}.${storage.values}`), rows, columns, false, storage);
  }

  vector(module: string, ...shape: number[]): Vector {
    return new Vector(this.of(`${module}.weight`), shape);
  }

  mlp(width: number, innerWidth: number): MlpSpec {
    return {
      gate_proj: this.matrix("gate_proj", innerWidth, width),
      up_proj: this.matrix("up_proj", innerWidth, width),
      down_proj: this.matrix("down_proj", width, innerWidth),
    };
  }
}
