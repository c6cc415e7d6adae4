/** What every long measurement takes. */
export interface TaskOptions {
  readonly signal?: AbortSignal;
  /** Hears which step is running, and the share of it that is done. */
  onStep?(step: string, share: number): void;
  onWarning?(message: string): void;
}

/** An option is wrong. Nothing was measured. */
export class OptionError extends RangeError {
  override readonly name = "OptionError";
}

/** Announces a step, and returns the function that reports its progress. */
export function beginStep({ onStep }: TaskOptions, step: string): (share: number) => void {
  onStep?.(step, 0);
  return (share) => onStep?.(step, share);
}
