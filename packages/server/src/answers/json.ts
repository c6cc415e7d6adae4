// JSON from outside: a request's body, or a line of a job file.
import { ApiError } from "./errors.ts";

/** Tool schemas nest a dozen deep. Thousands of levels would overflow the stack of whatever walks the value. */
export const MAX_NESTING = 64;
/** Outside strings and white space, where each character can take tens of bytes once it is parsed. */
const MAX_STRUCTURE_LENGTH = 2 ** 24;

/** Throws a 400. */
export function parseJson(text: string): unknown {
  checkStructure(text);
  try {
    return JSON.parse(text);
  } catch (error) {
    const fault = (error as Error).message.replace(/\p{Cc}/gu, " ");
    throw invalid(`Expected JSON, found a fault (${fault}). Check the quotes, commas and brackets.`);
  }
}

/** Comes before parsing, which for millions of open brackets would take gigabytes. */
function checkStructure(text: string): void {
  let [depth, length, isInString] = [0, 0, false];
  for (let at = 0; at < text.length; at++) {
    const character = text[at];
    if (!isInString && character > " " && ++length > MAX_STRUCTURE_LENGTH) {
      throw invalid(
        `Expected at most ${MAX_STRUCTURE_LENGTH} characters of JSON outside strings, found more. Split it.`,
      );
    }
    if (character === '"') isInString = !isInString;
    else if (isInString) at += character === "\\" ? 1 : 0;
    else if (character === "}" || character === "]") depth--;
    else if ((character === "{" || character === "[") && ++depth > MAX_NESTING) {
      throw invalid(`Expected JSON nested at most ${MAX_NESTING} deep, found more at position ${at}. Flatten it.`);
    }
  }
}

function invalid(message: string): ApiError {
  return new ApiError(400, message, { code: "invalid_json" });
}

/** For what k3 stored itself, where damage is the caller's to deal with. */
export function parsed(text = ""): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export { isRecord } from "@k3-engine/expert-store/internal";
