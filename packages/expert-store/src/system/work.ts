/** What every long task takes. */
export interface WorkOptions {
  signal?: AbortSignal;
  onWarning?(message: string): void;
  /** Each phase counts from zero. */
  onProgress?(progress: { phase: "hash" | "check" | "copy"; bytesDone: number; totalBytes: number }): void;
}
