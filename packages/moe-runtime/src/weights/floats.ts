/** Widens stored `BF16` or `F32` values into `into`, as many as it holds. `bytes` need not be aligned. */
export function decodeFloats(bytes: Uint8Array, dtype: string, into: Float32Array): void {
  if (dtype === "F32") {
    new Uint8Array(into.buffer, into.byteOffset, into.byteLength).set(bytes.subarray(0, into.byteLength));
    return;
  }
  const words = new Uint32Array(into.buffer, into.byteOffset, into.length);
  for (let i = 0; i < words.length; i++) words[i] = (bytes[2 * i] << 16) | (bytes[2 * i + 1] << 24);
}
