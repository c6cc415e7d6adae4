// Who may ask. Any web page in the user's browser can send requests to a local port.
import { createHash, timingSafeEqual } from "node:crypto";
import { isIP } from "node:net";
import { hostname } from "node:os";
import type { HttpBindings } from "@hono/node-server";
import type { MiddlewareHandler } from "hono";
import { ApiError } from "../answers/errors.ts";

export type Env = { Bindings: HttpBindings };

/** A page can point its own name at this machine, and so become the server's origin. It cannot with an address. */
export function hostGuard(allowed: readonly string[]): MiddlewareHandler<Env> {
  const own = hostname().replace(/\.local$/, "");
  const names = new Set(["localhost", own, `${own}.local`, ...allowed].map(nameOf));
  return async (c, next) => {
    const name = nameOf(c.req.header("host") ?? "");
    if (names.has(name) || isIP(name)) return next();
    const message = `Expected this machine's name or address as the Host, found "${name}". Add it to the server's \`allowedHosts\` (--allow-host).`;
    throw new ApiError(403, message, { code: "host_not_allowed" });
  };
}

function nameOf(host: string): string {
  return host.toLowerCase().replace(/^\[|\]?(:\d+)?$/g, "");
}

/** Browsers send an Origin with every POST, so the body's Content-Type need not be checked. */
export function originGuard(allowed: readonly string[]): MiddlewareHandler<Env> {
  const origins = new Set(allowed.map((origin) => origin.toLowerCase().replace(/\/$/, "")));
  return async (c, next) => {
    const origin = c.req.header("origin");
    if (origin === undefined || origin === `http://${c.req.header("host")}`) return next();
    if (!origins.has(origin)) {
      const message = `The web page at ${origin} may not use this server. Add it to the server's \`allowedOrigins\` (--allow-origin).`;
      throw new ApiError(403, message, { code: "origin_not_allowed" });
    }
    // Set on Node's response, because answers are written straight to it.
    c.env.outgoing
      .setHeader("Access-Control-Allow-Origin", origin)
      .setHeader("Access-Control-Expose-Headers", "Retry-After")
      .setHeader("Vary", "Origin");
    if (c.req.method !== "OPTIONS") return next();
    return c.body(null, 204, {
      "Access-Control-Allow-Methods": "GET, POST, DELETE",
      "Access-Control-Allow-Headers": c.req.header("access-control-request-headers") ?? "",
    });
  };
}

export function keyGuard(apiKey: string): MiddlewareHandler<Env> {
  // Digests have one length, so the time of a comparison says nothing of the key.
  const digest = (key: string): Buffer => createHash("sha256").update(key).digest();
  const expected = digest(apiKey);
  return async (c, next) => {
    const bearer = /^Bearer +(.+)$/i.exec(c.req.header("authorization") ?? "")?.[1];
    const given = [bearer, c.req.header("x-api-key")].filter((key) => key !== undefined);
    if (given.some((key) => timingSafeEqual(digest(key), expected))) return next();
    c.header("WWW-Authenticate", "Bearer");
    const found = given.length === 0 ? "none" : "another";
    const message = `Expected this server's API key, found ${found}. Send "Authorization: Bearer KEY" or "X-Api-Key: KEY".`;
    throw new ApiError(401, message, { code: "invalid_api_key" });
  };
}
