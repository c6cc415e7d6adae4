import { FORMATS } from "@k3-engine/kernels";
import { forEachLimited } from "../concurrency.ts";
import type { Matrix } from "./spec.ts";
import { storedFormat } from "./storage.ts";
import type { Store } from "./store.ts";

/**
 * Reads the tokens' rows of a table on disk. K3's embedding is 2.35 GB, of which a token needs 14 KB.
 * With `onFailure`, a row that cannot be read stays zero.
 */
export async function readEmbeddings(
  store: Store,
  table: Matrix,
  tokens: readonly number[],
  signal?: AbortSignal,
  onFailure?: (row: number, error: unknown) => void,
): Promise<Float32Array> {
  const tensors = table.needs.map(({ name }) => store.tensor(name));
  const format = FORMATS[storedFormat(table.storage, tensors[0].dtype)];
  const values = new Float32Array(tokens.length * table.columns);
  const rowsByToken = new Map<number, number[]>(tokens.map((token) => [token, []]));
  for (const [row, token] of tokens.entries()) rowsByToken.get(token)?.push(row);

  await forEachLimited([...rowsByToken], { limit: 32, signal }, async ([token, rows], signal) => {
    const reads = tensors.map(({ name, byteLength: tableBytes }) => {
      const byteLength = tableBytes / table.rows;
      return store.readTensor(name, { offset: token * byteLength, byteLength }, { signal });
    });
    try {
      const [stored, scales = stored] = await Promise.all(reads);
      for (const row of rows) {
        format.decode(stored.bytes, scales.bytes, values.subarray(row * table.columns, (row + 1) * table.columns));
      }
    } catch (error) {
      if (!onFailure || signal.aborted) throw error;
      for (const row of rows) onFailure(row, error);
    } finally {
      await Promise.allSettled(reads.map(async (read) => (await read).release()));
    }
  });
  return values;
}
