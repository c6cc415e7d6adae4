export const sum = (values: readonly number[]): number => values.reduce((a, b) => a + b, 0);

/** A size for a message. */
export function gigabytes(bytes: number): string {
  return bytes < 1e9 ? `${Math.ceil(bytes / 1e6)} MB` : `${(bytes / 1e9).toFixed(1)} GB`;
}
