// A real Redis of the test's own, on a free loopback port and in a scratch folder.
import { type ChildProcess, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Redis } from "ioredis";

export const hasRedis: boolean = spawnSync("redis-server", ["--version"]).status === 0;

export class TestRedis implements AsyncDisposable {
  #child?: ChildProcess;

  private constructor(
    readonly port: number,
    private readonly folder: string,
    private readonly settings: string[],
  ) {}

  /** Without settings it keeps nothing over a restart. */
  static async start(...settings: string[]): Promise<TestRedis> {
    const probe = createServer().listen(0, "127.0.0.1");
    await once(probe, "listening");
    const { port } = probe.address() as AddressInfo;
    await new Promise((closed) => probe.close(closed));
    const redis = new TestRedis(port, await mkdtemp(join(tmpdir(), "k3-redis-")), settings);
    await redis.boot();
    return redis;
  }

  get url(): string {
    return `redis://127.0.0.1:${this.port}`;
  }

  async boot(): Promise<void> {
    const place = ["--bind", "127.0.0.1", "--port", `${this.port}`, "--dir", this.folder];
    const child = spawn("redis-server", [...place, "--save", "", "--rdbcompression", "no", ...this.settings]);
    this.#child = child;
    let log = "";
    await new Promise<void>((resolve, reject) => {
      child.stdout.on("data", (text) => {
        log += text;
        if (/ready to accept/i.test(log)) resolve();
      });
      child.on("close", () => reject(new Error(`redis-server ended: ${log}`)));
    });
  }

  async kill(): Promise<void> {
    const child = this.#child;
    this.#child = undefined;
    if (child?.kill("SIGKILL")) await once(child, "close");
  }

  async use<T>(commands: (redis: Redis) => Promise<T>): Promise<T> {
    const redis = new Redis({ host: "127.0.0.1", port: this.port, protocol: 2 });
    return commands(redis).finally(() => redis.disconnect());
  }

  /** The keys that hold a job's request, tokens or answer. */
  jobKeys(): Promise<string[]> {
    return this.use((redis) => redis.keys("k3:*:job-*"));
  }

  /** Every key's name and, of the kinds that BullMQ puts data in, its contents. */
  dump(): Promise<string> {
    return this.use(async (redis) => {
      const contents = (await redis.keys("*")).map(async (key) => {
        const type = await redis.type(key);
        return [
          key,
          type === "hash" ? await redis.hgetall(key) : type === "stream" && (await redis.xrange(key, "-", "+")),
        ];
      });
      return JSON.stringify(await Promise.all(contents));
    });
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.kill();
    await rm(this.folder, { recursive: true, force: true });
  }
}
