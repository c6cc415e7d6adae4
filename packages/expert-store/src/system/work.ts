/** What every long task takes. */
export interface WorkOptions {
  signal?: AbortSignal;
  onWarning?(message: string): void;
  onProgress?(progress: { bytesDone: number; totalBytes: number }): void;
}
