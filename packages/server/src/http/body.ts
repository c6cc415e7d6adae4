import { isUtf8 } from "node:buffer";
import type { HttpBindings } from "@hono/node-server";
import { ApiError } from "../answers/errors.ts";
import { parseJson } from "../answers/json.ts";

/** About two million tokens of English. */
export const MAX_BODY_BYTES = 8 * 2 ** 20;

/** Throws an `ApiError`. No more than the limit is ever held. */
export async function readJson({ incoming, outgoing }: HttpBindings): Promise<unknown> {
  const declared = Number(incoming.headers["content-length"]);
  if (declared > MAX_BODY_BYTES) throw tooLarge(String(declared));
  // A client that asks first, as curl does, never sends a body that was refused.
  if (incoming.headers.expect) outgoing.writeContinue();
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of incoming.iterator({ destroyOnReturn: false })) {
    bytes += chunk.length;
    if (bytes > MAX_BODY_BYTES) throw tooLarge("more");
    chunks.push(chunk);
  }
  const body = Buffer.concat(chunks);
  if (isUtf8(body)) return parseJson(body.toString().replace(/^\uFEFF/, ""));
  throw new ApiError(400, "Expected a body in UTF-8, found other bytes. Send it as UTF-8, uncompressed.", {
    code: "invalid_json",
  });
}

function tooLarge(found: string): ApiError {
  return new ApiError(413, `Expected a body of at most ${MAX_BODY_BYTES} bytes, found ${found}. Shorten the request.`, {
    code: "request_too_large",
  });
}
