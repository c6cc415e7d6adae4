// The ways in which checkpoints store an expert's three matrices.
import type { ExpertPart } from "@k3-engine/expert-store";
import { FLOAT_TYPES } from "../weights/spec.ts";
import type { ExpertsSpec, HostWeights } from "./architecture.ts";
import type { Names } from "./names.ts";

type Storage = Pick<ExpertsSpec, "parts" | "assemble">;
type Role = "gate" | "up" | "down";

export interface ExpertShape {
  readonly count: number;
  /** Of an expert's input and output. */
  readonly width: number;
  readonly innerWidth: number;
}

const ROLES = ["gate", "up", "down"] as const;

function dimensions({ width, innerWidth }: ExpertShape, role: Role): { rows: number; columns: number } {
  return role === "down" ? { rows: width, columns: innerWidth } : { rows: innerWidth, columns: width };
}

function floats(values: Uint8Array, shape: ExpertShape, role: Role): HostWeights {
  const format = values.length === 2 * shape.width * shape.innerWidth ? "bf16" : "f32";
  return { format, ...dimensions(shape, role), values };
}

/** `<module>.<expert>.<matrix>.weight_packed` and `.weight_scale`. */
export function packedExperts(
  module: (layer: number) => Names,
  matrices: Record<Role, string>,
  shape: ExpertShape,
): Storage {
  const dtypes = ["U8"];
  // In the order of K3's shards, which deltafin's files keep.
  const roles = ["gate", "down", "up"] as const;
  const parts = roles.flatMap((role) => {
    const { rows, columns } = dimensions(shape, role);
    return [
      { name: `${matrices[role]}.weight_packed`, shape: [rows, columns / 2] },
      { name: `${matrices[role]}.weight_scale`, shape: [rows, columns / 32] },
    ];
  });
  return {
    parts(layer, expert) {
      const names = module(layer).in(`${expert}`);
      return parts.map(({ name, shape }) => ({ name: names.of(name), dtypes, shape }));
    },
    assemble(bytes) {
      const [gate, down, up] = roles.map(
        (role, i): HostWeights => ({
          format: "mxfp4",
          ...dimensions(shape, role),
          values: bytes[2 * i],
          scales: bytes[2 * i + 1],
        }),
      );
      return { gate, up, down };
    },
  };
}

/** `<module>.<expert>.<matrix>.weight`, in BF16 or float32. */
export function plainExperts(
  module: (layer: number) => Names,
  matrices: Record<Role, string>,
  shape: ExpertShape,
): Storage {
  return {
    parts: (layer, expert) =>
      ROLES.map((role) => {
        const { rows, columns } = dimensions(shape, role);
        return module(layer).matrix(`${expert}.${matrices[role]}`, rows, columns).need;
      }),
    assemble: ([gate, up, down]) => ({
      gate: floats(gate, shape, "gate"),
      up: floats(up, shape, "up"),
      down: floats(down, shape, "down"),
    }),
  };
}

/** Two tensors hold all the experts of a layer: one has each expert's gate above its up, the other its down. */
export function fusedExperts(
  module: (layer: number) => Names,
  tensors: { gateUp: string; down: string },
  shape: ExpertShape,
): Storage {
  const { count, width, innerWidth } = shape;
  return {
    parts: (layer, slice): ExpertPart[] => [
      { name: module(layer).of(tensors.gateUp), dtypes: FLOAT_TYPES, shape: [count, 2 * innerWidth, width], slice },
      { name: module(layer).of(tensors.down), dtypes: FLOAT_TYPES, shape: [count, width, innerWidth], slice },
    ],
    assemble: ([gateUp, down]) => ({
      gate: floats(gateUp.subarray(0, gateUp.length / 2), shape, "gate"),
      up: floats(gateUp.subarray(gateUp.length / 2), shape, "up"),
      down: floats(down, shape, "down"),
    }),
  };
}
