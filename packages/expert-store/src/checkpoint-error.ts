/** Something is wrong with the user's files. The message names the file and the remedy, and is fit to print. */
export class CheckpointError extends Error {
  override readonly name = "CheckpointError";
}

/** No copy of one expert could be read right. Other experts still can, and this one once its file is replaced. */
export class ExpertReadError extends CheckpointError {
  readonly layer: number;
  readonly expert: number;
  /** The checkpoint's own files that hold it. */
  readonly paths: readonly string[];

  constructor(message: string, which: Pick<ExpertReadError, "layer" | "expert" | "paths">, cause: unknown) {
    super(message, { cause });
    ({ layer: this.layer, expert: this.expert, paths: this.paths } = which);
  }
}

/** A value from outside, made short and printable for a message. */
export function quote(value: unknown): string {
  let text: string;
  try {
    text = typeof value === "string" || typeof value === "object" ? JSON.stringify(value) : String(value ?? "nothing");
  } catch {
    // JSON.parse takes any depth, and JSON.stringify does not.
    return "a value that is nested too deeply";
  }
  return (text.length > 200 ? `${text.slice(0, 200)}…` : text).replace(/[\p{Cc}\p{Cs}\p{Bidi_Control}]/gu, "\uFFFD");
}

/** The first few of a list of names. */
export function listSome(names: readonly string[]): string {
  return names.slice(0, 3).join(", ") + (names.length > 3 ? ` and ${names.length - 3} more` : "");
}
