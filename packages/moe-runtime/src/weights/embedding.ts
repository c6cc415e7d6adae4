import { forEachLimited } from "../concurrency.ts";
import type { Matrix } from "./spec.ts";
import { decodeFloats } from "./storage.ts";
import type { Store } from "./store.ts";

/**
 * Reads the tokens' embedding rows from disk. K3's table is 2.35 GB, of which a token needs 14 KB.
 * With `onFailure`, a row that cannot be read stays zero.
 */
export async function readEmbeddings(
  store: Store,
  table: Matrix,
  tokens: readonly number[],
  signal?: AbortSignal,
  onFailure?: (row: number, error: unknown) => void,
): Promise<Float32Array> {
  const { dtype, byteLength: tableBytes } = store.tensor(table.name);
  const byteLength = tableBytes / table.rows;
  const values = new Float32Array(tokens.length * table.columns);
  const rowsByToken = new Map<number, number[]>(tokens.map((token) => [token, []]));
  for (const [row, token] of tokens.entries()) rowsByToken.get(token)?.push(row);

  await forEachLimited([...rowsByToken], { limit: 32, signal }, async ([token, rows], signal) => {
    const read = store.readTensor(table.name, { offset: token * byteLength, byteLength }, { signal });
    const lease = await read.catch((error) => {
      if (!onFailure || signal.aborted) throw error;
      for (const row of rows) onFailure(row, error);
    });
    if (!lease) return;
    for (const row of rows) {
      decodeFloats(lease.bytes, dtype, values.subarray(row * table.columns, (row + 1) * table.columns));
    }
    lease.release();
  });
  return values;
}
