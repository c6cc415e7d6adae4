// The page at the server's root, and the routes that only it uses.
import { basename } from "node:path";
import { runningTasks } from "@k3-engine/expert-store";
import type { ModelInfo } from "@k3-engine/moe-runtime";
import type { Hono } from "hono";
import { PAGE_FILES, readPageFile } from "../page-files.ts";
import type { Uploads } from "../uploads/uploads.ts";
import { MAX_BODY_BYTES } from "./body.ts";
import type { Env } from "./guards.ts";
import type { RequestHandler } from "./handler.ts";
import type { PageStatus, TaskState } from "./page-data.ts";

/** Whatever a reply holds, the browser runs no script but the page's, makes no markup from text, and asks no other host. */
const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "connect-src 'self'",
  "img-src blob: data:",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
].join("; ");
const NO_STORE = { "Cache-Control": "no-store" };
const ANSWER = "/page/answers/:id{[0-9a-f]{32}}";

/** They hold nothing of this server, and need no key: the page asks for it. */
export function addPageFiles(app: Hono<Env>): void {
  for (const [path, { name, type }] of Object.entries(PAGE_FILES)) {
    app.get(path, async (c) =>
      c.body(await readPageFile(name), 200, {
        "Content-Type": `${type}; charset=utf-8`,
        "Content-Security-Policy": POLICY,
        "X-Content-Type-Options": "nosniff",
        "Referrer-Policy": "same-origin",
        "Cache-Control": "no-cache",
      }),
    );
  }
}

export function addPageRoutes(app: Hono<Env>, handler: RequestHandler, uploads: Uploads, modelName: string): void {
  let efforts: string[] | undefined;
  app.get("/page/status", async (c) => {
    const after = Number(c.req.query("after")) || 0;
    efforts ??= handler.model && effortsOf(handler.model.info);
    const waiting = (await uploads.waitingBatches()).map((name) => ({
      kind: "batch",
      name,
      step: "waiting",
      isOwn: true,
    }));
    const status: PageStatus = {
      model: modelName,
      isLoading: !handler.model,
      efforts: efforts ?? [],
      maxBodyBytes: MAX_BODY_BYTES,
      requests: handler.requests,
      tasks: [...(await otherTasks(!handler.model)), ...waiting],
      samples: handler.metrics.samples.filter(({ ms }) => ms > after),
    };
    return c.json(status, 200, NO_STORE);
  });
  app.put(ANSWER, async (c) => {
    await handler.keep(c.req.param("id"), c.env);
    return c.json({}, 202);
  });
  app.get(ANSWER, async (c) => {
    const [reasoning, content] = ["reasoning", "content"].map((name) => Math.max(0, Number(c.req.query(name)) || 0));
    return c.json(await handler.kept.get(c.req.param("id")).after(reasoning, content), 200, NO_STORE);
  });
  app.post(`${ANSWER}/stop`, (c) => {
    handler.kept.get(c.req.param("id") as string).end({ reason: "stopped" });
    return c.json({});
  });
  app.delete(ANSWER, (c) => {
    handler.kept.delete(c.req.param("id"));
    return c.json({});
  });
}

/** None unless the choice changes the prompt. */
function effortsOf(info: ModelInfo): string[] {
  function promptAt(effort?: "none" | "low" | "high" | "max"): string | undefined {
    try {
      const messages = [{ role: "user", content: "Hi" } as const];
      return info.encodePrompt({ messages, reasoning_effort: effort, now: "2026-01-01T00:00:00" }).join();
    } catch {
      return undefined;
    }
  }
  const known = (["none", "low", "high", "max"] as const).filter(promptAt);
  return known.some((effort) => promptAt(effort) !== promptAt()) ? known : [];
}

async function otherTasks(isLoading: boolean): Promise<TaskState[]> {
  const tasks = await runningTasks();
  return tasks
    .filter(({ kind, pid }) => (kind === "model" ? isLoading && pid === process.pid : kind !== "server"))
    .map(({ kind, subject, step, pid, jobs, bytes, secondsLeft }) => {
      // The output of one that was uploaded lies in a folder that has its id.
      const name = /\/(batch_[0-9a-f]{24})\//.exec(subject)?.[1] ?? basename(subject);
      return { kind, name, step, isOwn: pid === process.pid, jobs, bytes, secondsLeft };
    });
}
