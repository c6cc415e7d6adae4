// Damaged versions of a valid sample, for fuzzing a parser. Random input alone would never get past its first check.
import fc from "fast-check";

/** For `fc.assert`. CI always runs the same cases; K3_FUZZ_SEED and K3_FUZZ_RUNS explore others. */
export function fuzzing(numRuns: number): { seed: number; numRuns: number } {
  return { seed: Number(process.env.K3_FUZZ_SEED ?? 1), numRuns: Number(process.env.K3_FUZZ_RUNS ?? numRuns) };
}

/** Up to three stretches are overwritten, removed or inserted, and the end may be cut off. */
export function damagedBytes(sample: Uint8Array): fc.Arbitrary<Buffer> {
  const place = fc.noBias(fc.nat(sample.length));
  const bytes = fc.oneof(fc.uint8Array({ maxLength: 8 }), fc.constant(new Uint8Array(8).fill(255)));
  const edits = fc.array(fc.tuple(place, bytes, fc.option(fc.nat(16), { freq: 2 })), { minLength: 1, maxLength: 3 });
  return fc.tuple(edits, fc.oneof(place, { arbitrary: fc.constant(undefined), weight: 4 })).map(([all, end]) => {
    let result = Buffer.from(sample);
    for (const [at, put, removed] of all) {
      result = Buffer.concat([result.subarray(0, at), put, result.subarray(at + (removed ?? put.length))]);
    }
    return result.subarray(0, end);
  });
}

const awkward = [0, 1, -1, 0.5, 2 ** 31, 2 ** 32, 2 ** 53, 1e308, "", "..", "__proto__", null, true, [], {}, undefined];

/** Up to three values anywhere inside a JSON value are replaced or removed. */
export function damagedJson(sample: unknown): fc.Arbitrary<unknown> {
  const value = fc.oneof(fc.constantFrom<unknown>(...awkward), fc.nat(100), fc.jsonValue({ maxDepth: 2 }));
  const edit = fc.tuple(fc.noBias(fc.constantFrom(...pathsIn(sample))), value);
  return fc
    .array(edit, { minLength: 1, maxLength: 3 })
    .map((edits) =>
      JSON.parse(JSON.stringify(edits.reduce((all, [path, put]) => replaced(all, path, put), sample)) ?? "null"),
    );
}

function pathsIn(value: unknown): string[][] {
  const entries = typeof value === "object" && value !== null ? Object.entries(value) : [];
  return [[], ...entries.flatMap(([key, inner]) => pathsIn(inner).map((path) => [key, ...path]))];
}

function replaced(value: unknown, [key, ...rest]: string[], put: unknown): unknown {
  if (key === undefined) return put;
  if (typeof value !== "object" || value === null) return value;
  const copy = (Array.isArray(value) ? [...value] : { ...value }) as Record<string, unknown>;
  if (Object.hasOwn(copy, key)) copy[key] = replaced(copy[key], rest, put);
  return copy;
}
