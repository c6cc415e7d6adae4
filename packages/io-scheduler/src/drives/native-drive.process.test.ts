// What needs a process of its own: exit, workers, a low descriptor limit and a C library that misbehaves.
import { execFileSync, spawnSync } from "node:child_process";
import { cpSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "tsup";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { scratchFolder } from "../../../../tools/test-data.ts";

const own = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));
const home = mkdtempSync(join(tmpdir(), "k3-test-"));

beforeAll(async () => {
  await build({
    entry: [own("src/index.ts")],
    outDir: join(home, "dist"),
    format: "esm",
    outExtension: () => ({ js: ".js" }),
    config: false,
    silent: true,
  });
  writeFileSync(join(home, "package.json"), '{ "type": "module" }');
  cpSync(own("build/Release"), join(home, "build/Release"), { recursive: true });
});
afterAll(() => rmSync(home, { recursive: true }));

const prelude = (folder) => `
  import assert from "node:assert";
  import fs from "node:fs";
  import { setTimeout as sleep } from "node:timers/promises";
  import { isMainThread, parentPort, Worker } from "node:worker_threads";
  import { BufferPool, NativeDrive } from ${JSON.stringify(`${folder}/dist/index.js`)};
  const content = Buffer.from(Uint32Array.from({ length: 25_001 }, (_, i) => i * 2654435761).buffer);
  const pool = new BufferPool();
  const open = (options) => new NativeDrive({ name: "test", onFallback: console.log, ...options });
  fs.writeFileSync("data.bin", content);
  async function check(drive, offset, length, { path = "data.bin", skew = 0 } = {}) {
    const { bytes } = pool.take(length, offset + skew);
    await drive.read({ path, offset }, bytes);
    assert(content.subarray(offset, offset + length).equals(bytes));
  }
  async function checkSome(drive) {
    for (const [offset, length] of [[304, 50_000], [0, 100_004], [5, 9]]) {
      for (const skew of [0, 8]) await check(drive, offset, length, { skew });
    }
  }
`;

/** Runs a script in a scratch folder, after a line of shell, and returns its output. */
function run(script, { shell = ":", launcher = [], env = {}, folder = home } = {}) {
  const cwd = scratchFolder();
  writeFileSync(join(cwd, "script.mjs"), prelude(folder) + script);
  const line = `${shell} && exec "$0" --expose-gc "$1"`;
  const [command, ...args] = [...launcher, "sh", "-c", line, process.execPath, join(cwd, "script.mjs")];
  const result = spawnSync(command, args, { cwd, env: { ...process.env, ...env }, encoding: "utf8", timeout: 60_000 });
  expect({ status: result.status, stderr: result.stderr }).toEqual({ status: 0, stderr: "" });
  return result.stdout;
}

test("the package imports without its addon, and says what to do on first use", () => {
  const folder = scratchFolder();
  for (const name of ["dist", "package.json"]) cpSync(join(home, name), join(folder, name), { recursive: true });
  run("assert.throws(open, /io.node.*found none.*build-addon.js/);", { folder });
});

test("reads keep the process alive, and an idle drive does not", () => {
  expect(run("checkSome(open()).then(() => console.log('done'));")).toContain("done");
});

test.each(["drive.close()", "process.exit(0)"])("a stalled read does not block exit after %s", (end) => {
  const script = `const drive = open();
    drive.read({ path: "stalled", offset: 0 }, pool.take(1e6).bytes);
    await sleep(200);
    ${end};`;
  run(script, { shell: "mkfifo stalled" });
});

test("survives with two free descriptors for 8 threads and 100 files", () => {
  const script = `const drive = open();
    const paths = Array.from({ length: 100 }, (_, i) => i + ".bin");
    for (const path of paths) fs.writeFileSync(path, content);
    const held = [];
    assert.throws(() => { for (;;) held.push(fs.openSync("data.bin")); }, { code: "EMFILE" });
    await assert.rejects(check(drive, 0, 1), { code: "EMFILE", path: "data.bin" });
    for (const descriptor of held.slice(0, 2)) fs.closeSync(descriptor);
    await Promise.all([...paths, ...paths].map((path) => check(drive, 304, 50_000, { path })));
    fs.closeSync(fs.openSync("data.bin"));`;
  run(script, { shell: "ulimit -n 48" });
});

const canMount = spawnSync("unshare", ["-rm", "mount", "-t", "ramfs", "none", home]).status === 0;

test.skipIf(!canMount)("falls back on ramfs, which refuses O_DIRECT", () => {
  const shell = "mkdir ram && mount -t ramfs none ram && cd ram";
  expect(run("await checkSome(open());", { shell, launcher: ["unshare", "-rm"] })).toMatch(/^.*refuses direct.*\n$/);
});

describe.skipIf(process.platform !== "linux")("with injected faults", () => {
  const library = join(home, "faults.so");
  // A sanitizer's runtime has to stay first.
  const LD_PRELOAD = `${process.env.LD_PRELOAD ?? ""} ${library}`;
  const withFault = (fault, script) => run(script, { env: { LD_PRELOAD, K3_TEST_FAULT: fault } });
  beforeAll(() => {
    execFileSync("c++", ["-U_FORTIFY_SOURCE", "-shared", "-fPIC", own("native/faults.test.cc"), "-o", library, "-ldl"]);
  });

  test.each(["refuse-open", "refuse-read", "ragged"])("%s: falls back, and says so once", (fault) => {
    expect(withFault(fault, "await checkSome(open());")).toMatch(/^.*data\.bin refuses direct reads.*\n$/);
  });

  test.each(["short", "interrupt"])("%s reads are continued", (fault) => {
    expect(withFault(fault, "await checkSome(open());")).toBe("");
  });

  test("a congruent read is one system call, with only its ragged ends bounced", () => {
    expect(withFault("log", "await check(open(), 304, 50_000);")).toBe("4096 45056 4096\n");
  });

  test("an I/O error names the file, and the next read opens it again", () => {
    const script = `const drive = open();
      await check(drive, 0, 10);
      await assert.rejects(check(drive, 0, 10), /data.bin: i.o error .EIO/);
      await check(drive, 0, 10);`;
    expect(withFault("io-error", script)).toBe("open\nopen\n");
  });

  test("a read outlives its drive, its buffer's last reference and its worker", () => {
    const script = `if (isMainThread) {
        const worker = new Worker(new URL(import.meta.url));
        await new Promise((resolve) => worker.once("message", resolve));
        await worker.terminate();
        await sleep(700);
      } else {
        const start = (into, offset) => open().read({ path: "data.bin", offset }, into);
        const targets = () => [new BufferPool().take(90_000).bytes, new Uint8Array(50e6).subarray(0, 90_000)];
        const startAll = () => [0, 16].flatMap((offset) => targets().map((into) => start(into, offset)));
        const reads = startAll();
        await sleep(50);
        gc();
        await Promise.all(reads);
        startAll();
        await sleep(50);
        parentPort.postMessage("reading");
      }`;
    withFault("slow", script);
  });
});

test("a pool that grows by gigabytes does not keep the garbage collector running", () => {
  const script = `const { PerformanceObserver, constants } = await import("node:perf_hooks");
    let collections = 0;
    new PerformanceObserver((list) => {
      collections += list.getEntries().filter(({ detail }) => detail.kind === constants.NODE_PERFORMANCE_GC_MAJOR).length;
    }).observe({ type: "gc" });
    for (let i = 0; i < 128; i++) await sleep(5, pool.take(16e6));
    console.log(collections);`;
  // One for each 64 MB would be about 30.
  expect(Number(run(script))).toBeLessThan(8);
});
