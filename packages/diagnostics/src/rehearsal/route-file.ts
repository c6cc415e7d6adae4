// A recording of routes. docs/internals/rehearsal.md has the format.
import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { buffer } from "node:stream/consumers";
import { RequestError } from "@k3-engine/moe-runtime";
import type { RouteShape } from "./routes.ts";

/** 91,000 of K3's tokens, which would take a day to replay. */
export const MAX_ROUTE_BYTES = 2 ** 28;

/** Reads a file of at most 256 MiB. */
export async function readRoutes(path: string): Promise<Uint8Array> {
  const unreadable = (cause: NodeJS.ErrnoException): never => {
    throw new RequestError(`Cannot read ${path} (${cause.code}). Name a file of routes, or leave \`routes\` out.`, {
      cause,
    });
  };
  if ((await stat(path).catch(unreadable)).size <= MAX_ROUTE_BYTES) {
    // A pipe has no size, so the reading stops one byte past the limit.
    const bytes = await buffer(createReadStream(path, { end: MAX_ROUTE_BYTES })).catch(unreadable);
    if (bytes.length <= MAX_ROUTE_BYTES) return bytes;
  }
  throw new RequestError(
    `Expected at most ${MAX_ROUTE_BYTES} bytes of routes, found more in ${path}. Use a shorter recording.`,
  );
}

/** Takes little-endian uint16 ids, in the order that `generateRoutes` gives. */
export function decodeRoutes(bytes: Uint8Array, { layers, experts, perToken }: RouteShape): Uint16Array {
  const tokenBytes = 2 * layers * perToken;
  const refuse = (found: string): never => {
    throw new RequestError(
      `Expected routes of ${tokenBytes} bytes a token (${layers} layers, ${perToken} of ${experts} experts), ` +
        `found ${found}. Use a recording of this shape.`,
    );
  };
  if (bytes.length === 0 || bytes.length % tokenBytes !== 0) refuse(`${bytes.length} bytes`);
  const ids = new Uint16Array(new Uint8Array(bytes).buffer);
  const stranger = ids.find((id) => id >= experts);
  return stranger === undefined ? ids : refuse(`expert ${stranger}`);
}
