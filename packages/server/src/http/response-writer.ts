// Writes one answer, which may take hours, to a connection that must never fall silent.
import type { ServerResponse } from "node:http";
import type { ApiError } from "../answers/errors.ts";
import type { Wire } from "./wire.ts";

export const KEEP_ALIVE_MS = 15_000;
/** A client that is behind at so many keep-alives in a row is cut off, so that its backlog cannot grow for ever. */
const MOST_TICKS_BEHIND = 4;

export class ResponseWriter {
  #ticksBehind = 0;
  #chunks = 0;

  /** The connection must be open. */
  constructor(
    private readonly outgoing: ServerResponse,
    private readonly wire: Wire,
    private readonly isStream: boolean,
  ) {
    const timer = setInterval(() => this.#keepAlive(), KEEP_ALIVE_MS);
    outgoing.once("close", () => clearInterval(timer));
    outgoing
      .setHeader("Content-Type", isStream ? "text/event-stream; charset=utf-8" : "application/json")
      .setHeader("Cache-Control", "no-store")
      // Keeps nginx from holding the keep-alives back.
      .setHeader("X-Accel-Buffering", "no");
  }

  /** A stream's 200 goes out once the request is known to be good, or with the first keep-alive. */
  accept(): void {
    if (this.isStream) this.#keepAlive();
  }

  chunk(chunk: object): void {
    if (this.isStream) this.outgoing.write(this.wire.frame(chunk, this.#chunks++));
  }

  finish(response: object): void {
    this.outgoing.end(this.isStream ? this.wire.streamEnd : JSON.stringify(response));
  }

  fail(error: ApiError): void {
    const { outgoing } = this;
    const body = this.wire.errorBody(error);
    if (!outgoing.headersSent) {
      outgoing.writeHead(error.status, { "Content-Type": "application/json" }).end(JSON.stringify(body));
    } else if (this.isStream) {
      this.chunk(this.wire.errorChunk(error));
      outgoing.end();
    } else {
      // The 200 is out. Only a broken connection keeps a client from taking the error for an answer.
      outgoing.write(JSON.stringify(body), () => outgoing.destroy());
    }
  }

  #keepAlive(): void {
    const { outgoing } = this;
    this.#ticksBehind = outgoing.writableLength > 0 ? this.#ticksBehind + 1 : 0;
    if (this.#ticksBehind >= MOST_TICKS_BEHIND) outgoing.destroy();
    // JSON may begin with white space. Without it, Node's fetch gives up after five minutes.
    else if (!outgoing.writableEnded) outgoing.write(this.isStream ? ": keep-alive\n\n" : "\n");
  }
}
