/** The folder holds a model that this engine cannot run, or weights that cannot be right. */
export class ModelError extends Error {
  override readonly name = "ModelError";
}

/** A prompt or a setting that the model cannot take. The model stays usable. */
export class RequestError extends Error {
  override readonly name = "RequestError";
  readonly code?: "context_length_exceeded";

  constructor(message: string, options: ErrorOptions & { code?: RequestError["code"] } = {}) {
    super(message, options);
    this.code = options.code;
  }
}

/** The memory that there is cannot hold what was asked for. The message has the numbers. */
export class MemoryError extends Error {
  override readonly name = "MemoryError";
}

/** A prompt that the model could take, but for the `context` option or a file that its folder lacks. */
export class SetUpError extends RequestError {}

/** Whether more memory, a higher `context` or a missing file would lift a refusal, so that the request itself is sound. */
export function isMachineLimit(error: unknown): boolean {
  if (error instanceof MemoryError || error instanceof SetUpError) return true;
  return error instanceof Error && isMachineLimit(error.cause);
}
