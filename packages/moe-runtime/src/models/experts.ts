// The ways in which checkpoints arrange an expert's three matrices.
import type { ExpertPart } from "@k3-engine/expert-store";
import { weightBytes } from "@k3-engine/kernels";
import type { ExpertsSpec, HostWeights } from "../weights/model-weights.ts";
import { FLOATS, PACKED_MXFP4, type Storage, storedFormat, storedTensors } from "../weights/storage.ts";
import type { Names } from "./names.ts";

type Arrangement = Pick<ExpertsSpec, "parts" | "assemble" | "assumedFormat" | "assumedBytes">;
type Role = "gate" | "up" | "down";

export interface ExpertShape {
  readonly count: number;
  /** Of an expert's input and output. */
  readonly width: number;
  readonly innerWidth: number;
}

function dimensions({ width, innerWidth }: ExpertShape, role: Role): { rows: number; columns: number } {
  return role === "down" ? { rows: width, columns: innerWidth } : { rows: innerWidth, columns: width };
}

function assumed(shape: ExpertShape, storage: Storage): Pick<Arrangement, "assumedFormat" | "assumedBytes"> {
  const bytes = (["gate", "up", "down"] as const).map((role) => {
    const { rows, columns } = dimensions(shape, role);
    return weightBytes(storedFormat(storage), rows, columns);
  });
  return {
    assumedFormat: storedFormat(storage),
    assumedBytes: bytes.reduce((sum, { values, scales }) => sum + values + scales, 0),
  };
}

/** Each matrix has tensors of its own, under `<module>.<expert>.<matrix>`. The parts are in the order of `matrices`. */
export function separateExperts(
  module: (layer: number) => Names,
  matrices: Record<Role, string>,
  shape: ExpertShape,
  storage: Storage = FLOATS,
): Arrangement {
  const roles = Object.keys(matrices) as Role[];
  const tensors = roles.flatMap((role) => {
    const { rows, columns } = dimensions(shape, role);
    return storedTensors(storage, `${matrices[role]}.${storage.values}`, rows, columns);
  });
  return {
    ...assumed(shape, storage),
    parts(layer, expert) {
      const names = module(layer).in(`${expert}`);
      return tensors.map(({ name, dtypes, shape }) => ({ name: names.of(name), dtypes, shape }));
    },
    assemble(parts, dtypes) {
      function matrix(role: Role): HostWeights {
        const first = roles.indexOf(role) * (storage.scales ? 2 : 1);
        const [values, scales] = [parts[first], storage.scales && parts[first + 1]];
        return { format: storedFormat(storage, dtypes[first]), ...dimensions(shape, role), values, scales };
      }
      return { gate: matrix("gate"), up: matrix("up"), down: matrix("down") };
    },
  };
}

/** Two tensors hold all the experts of a layer: one has each expert's gate above its up, the other its down. */
export function fusedExperts(
  module: (layer: number) => Names,
  tensors: { gateUp: string; down: string },
  shape: ExpertShape,
): Arrangement {
  const { count, width, innerWidth } = shape;
  const dtypes = Object.keys(FLOATS.formats);
  const matrix = (role: Role, values: Uint8Array, dtype: string): HostWeights => {
    return { format: storedFormat(FLOATS, dtype), ...dimensions(shape, role), values };
  };
  return {
    ...assumed(shape, FLOATS),
    parts: (layer, slice): ExpertPart[] => [
      { name: module(layer).of(tensors.gateUp), dtypes, shape: [count, 2 * innerWidth, width], slice },
      { name: module(layer).of(tensors.down), dtypes, shape: [count, width, innerWidth], slice },
    ],
    assemble: ([gateUp, down], [gateUpType, downType]) => ({
      gate: matrix("gate", gateUp.subarray(0, gateUp.length / 2), gateUpType),
      up: matrix("up", gateUp.subarray(gateUp.length / 2), gateUpType),
      down: matrix("down", down, downType),
    }),
  };
}

/** gpt-oss's MXFP4: a layer's experts share each tensor, and one matrix has the rows of gate and up by turns. */
export function interleavedExperts(module: (layer: number) => Names, shape: ExpertShape): Arrangement {
  const gateUp = { format: "mxfp4", rows: 2 * shape.innerWidth, columns: shape.width } as const;
  const down = { format: "mxfp4", ...dimensions(shape, "down") } as const;
  return {
    ...assumed(shape, PACKED_MXFP4),
    parts: (layer, slice): ExpertPart[] =>
      Object.entries({ gate_up_proj: gateUp, down_proj: down }).flatMap(([name, { rows, columns }]) => [
        {
          name: module(layer).of(`${name}_blocks`),
          dtypes: ["U8"],
          shape: [shape.count, rows, columns / 32, 16],
          slice,
        },
        { name: module(layer).of(`${name}_scales`), dtypes: ["U8"], shape: [shape.count, rows, columns / 32], slice },
      ]),
    assemble: (parts) => ({
      gateUp: { ...gateUp, values: parts[0], scales: parts[1] },
      down: { ...down, values: parts[2], scales: parts[3] },
    }),
  };
}
