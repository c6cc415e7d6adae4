// JSON from outside: a request's body, or a line of a job file.
import { createScanner, printParseErrorCode, visit } from "jsonc-parser";
import { ApiError } from "./errors.ts";

/** Tool schemas nest a dozen deep. Thousands of levels would overflow the stack of whatever walks the value. */
export const MAX_NESTING = 64;
/** The scanner's kinds of token. Its own enum is `const`, which isolated modules cannot import. */
const [OPEN_BRACE, CLOSE_BRACE, OPEN_BRACKET, CLOSE_BRACKET, END] = [1, 2, 3, 4, 17];

/** Throws a 400 that gives the position of the fault and quotes nothing of the text. */
export function parseJson(text: string): unknown {
  checkNesting(text);
  try {
    return JSON.parse(text);
  } catch {
    throw locateFault(text);
  }
}

function checkNesting(text: string): void {
  const scanner = createScanner(text, true);
  let depth = 0;
  for (let kind: number = scanner.scan(); kind !== END; kind = scanner.scan()) {
    if (kind === CLOSE_BRACE || kind === CLOSE_BRACKET) depth = Math.max(0, depth - 1);
    if ((kind === OPEN_BRACE || kind === OPEN_BRACKET) && ++depth > MAX_NESTING) {
      throw refusal(`JSON nested at most ${MAX_NESTING} deep`, "more", scanner.getTokenOffset(), "Flatten it.");
    }
  }
}

/** `JSON.parse` gives a position for some faults only, and quotes the text for the others. */
function locateFault(text: string): ApiError {
  try {
    visit(
      text,
      {
        onError(code, offset) {
          const fault = printParseErrorCode(code).replace(/\B[A-Z]/g, " $&");
          throw refusal("JSON", `a fault (${fault.toLowerCase()})`, offset, "Check the quotes, commas and brackets.");
        },
      },
      { disallowComments: true },
    );
  } catch (error) {
    if (error instanceof ApiError) return error;
  }
  return refusal("JSON", "other text", 0, "Check the quotes, commas and brackets.");
}

function refusal(expected: string, found: string, offset: number, remedy: string): ApiError {
  return new ApiError(400, `Expected ${expected}, found ${found} at position ${offset}. ${remedy}`, {
    code: "invalid_json",
  });
}

/** For what k3 stored itself, where damage is the caller's to deal with. */
export function parsed(text = ""): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Short, and safe to print on a terminal. */
export function quote(value: unknown): string {
  const json = JSON.stringify(value)?.replace(/\p{Cc}/gu, "?") ?? "none";
  return json.length > 100 ? `${[...json.slice(0, 100)].slice(0, -1).join("")}...` : json;
}
