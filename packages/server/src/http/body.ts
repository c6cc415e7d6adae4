import { isUtf8 } from "node:buffer";
import type { EventEmitter } from "node:events";
import type { HttpBindings } from "@hono/node-server";
import { ApiError } from "../answers/errors.ts";
import { parseJson } from "../answers/json.ts";

/** Room for several photos or a scanned document, in base64. */
export const MAX_BODY_BYTES = 64 * 2 ** 20;
/** About two million tokens of English. The bodies of all open requests may have this size on average. */
const MEAN_BODY_BYTES = 8 * 2 ** 20;

export class BodyReader {
  #bytesLeft: number;

  constructor(maxRequests: number) {
    this.#bytesLeft = Math.max(MAX_BODY_BYTES, maxRequests * MEAN_BODY_BYTES);
  }

  /** Throws an `ApiError`. No more than the limits is ever held, and a body counts until its `answer` closes. */
  async read({ incoming, outgoing }: HttpBindings, answer: EventEmitter = outgoing): Promise<unknown> {
    const declared = Number(incoming.headers["content-length"]);
    if (declared > MAX_BODY_BYTES) throw tooLarge(String(declared));
    // A client that asks first, as curl does, never sends a body that was refused.
    if (incoming.headers.expect) outgoing.writeContinue();
    const chunks: Buffer[] = [];
    let bytes = 0;
    const closed = new Promise((resolve) => answer.once("close", resolve));
    try {
      for await (const chunk of incoming.iterator({ destroyOnReturn: false })) {
        if (bytes + chunk.length > MAX_BODY_BYTES) throw tooLarge("more");
        if (chunk.length > this.#bytesLeft) {
          throw new ApiError(429, "The queue is full of large requests. Try again later.", { code: "queue_full" });
        }
        this.#bytesLeft -= chunk.length;
        bytes += chunk.length;
        chunks.push(chunk);
      }
    } finally {
      void closed.then(() => (this.#bytesLeft += bytes));
    }
    const body = Buffer.concat(chunks.splice(0));
    if (isUtf8(body)) return parseJson(body.toString().replace(/^\uFEFF/, ""));
    throw new ApiError(400, "Expected a body in UTF-8, found other bytes. Send it as UTF-8, uncompressed.", {
      code: "invalid_json",
    });
  }
}

function tooLarge(found: string): ApiError {
  return new ApiError(413, `Expected a body of at most ${MAX_BODY_BYTES} bytes, found ${found}. Shorten the request.`, {
    code: "request_too_large",
  });
}
