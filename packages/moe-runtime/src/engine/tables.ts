import { ngramsOf, type PassOptions, type Segment } from "../pass/segment.ts";
import { readEmbeddings } from "../weights/embedding.ts";
import type { TablesSpec } from "../weights/model-weights.ts";
import type { Store } from "../weights/store.ts";

/** Starts to read a pass's rows of each n-gram table. The pass need not wait for any of them. */
export type ReadTables = (segments: readonly Segment[], options: PassOptions) => Promise<Float32Array>[];

export async function openTables(store: Store, spec?: TablesSpec): Promise<ReadTables> {
  if (!spec) return () => [];
  const hash = await spec.open();
  return (segments, { signal, onFailure }) => {
    const ngrams = ngramsOf(segments, spec.longest);
    const fail: PassOptions["onFailure"] = (row, error) => onFailure?.(Math.floor(row / spec.rowsPerToken), error);
    // One after the other, in the order in which the layers want them.
    let earlier: Promise<unknown> = Promise.resolve();
    return spec.matrices.map((matrix, table) => {
      const ids = (): number[] => ngrams.flatMap((ngram) => hash(table, ngram));
      const rows = earlier.then(() => readEmbeddings(store, matrix, ids(), signal, onFailure && fail));
      earlier = rows.catch(() => {});
      return rows;
    });
  };
}
