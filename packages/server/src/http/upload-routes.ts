import { open } from "node:fs/promises";
import { pipeline } from "node:stream/promises";
import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import type { Hono } from "hono";
import { showBatch } from "../uploads/batch-record.ts";
import { showFile } from "../uploads/files.ts";
import type { Uploads } from "../uploads/uploads.ts";
import { BodyReader } from "./body.ts";
import type { Env } from "./guards.ts";

export function addUploadRoutes(app: Hono<Env>, uploads: Uploads): void {
  const bodies = new BodyReader(1);
  const files = async () => (await uploads.open()).files;
  const batches = async () => (await uploads.open()).batches;

  app.post("/v1/files", async (c) => {
    const { incoming, outgoing } = c.env;
    if (incoming.headers.expect) outgoing.writeContinue();
    return c.json(showFile(await (await files()).receive(incoming)));
  });
  app.get("/v1/files", async (c) => c.json((await files()).page(c.req.query(), 10_000, showFile)));
  app.get("/v1/files/:id", async (c) => c.json(showFile((await files()).get(c.req.param("id")))));
  app.get("/v1/files/:id/content", async (c) => {
    const all = await files();
    const { id, bytes } = all.get(c.req.param("id"));
    // A browser must never take an upload for a page of this server.
    const headers = { "Content-Type": "application/octet-stream", "X-Content-Type-Options": "nosniff" };
    const content = (await open(all.contentOf(id))).createReadStream();
    c.env.outgoing.writeHead(200, { ...headers, "Content-Length": bytes, "Cache-Control": "no-store" });
    // A failure breaks the connection, which is all that can be said after the 200.
    await pipeline(content, c.env.outgoing).catch(() => {});
    return RESPONSE_ALREADY_SENT;
  });
  app.delete("/v1/files/:id", async (c) => {
    await (await batches()).deleteFile(c.req.param("id"));
    return c.json({ id: c.req.param("id"), object: "file", deleted: true });
  });

  app.post("/v1/batches", async (c) => c.json(showBatch(await (await batches()).create(await bodies.read(c.env)))));
  app.get("/v1/batches", async (c) => c.json((await batches()).page(c.req.query(), 20, showBatch)));
  app.get("/v1/batches/:id", async (c) => c.json(showBatch((await batches()).get(c.req.param("id")))));
  app.post("/v1/batches/:id/cancel", async (c) => c.json(showBatch(await (await batches()).cancel(c.req.param("id")))));
}
