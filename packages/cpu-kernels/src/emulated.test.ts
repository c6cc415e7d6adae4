// The conformance suite on instruction sets that this machine may lack, through native/pipe.test.cc.
import { execFile, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { conformanceCases } from "@k3-engine/kernels/conformance";
import { afterAll, beforeAll, describe, test } from "vitest";
import { CpuBackend } from "./backend.ts";
import { supportedInstructions } from "./index.ts";

const installed = (program) => spawnSync(program, ["--version"]).status === 0;

const targets = [
  {
    instructions: "neon",
    available: installed("aarch64-linux-gnu-g++") && installed("qemu-aarch64"),
    compile: ["aarch64-linux-gnu-g++", "-static"],
    // This core has the dot product and nothing newer, like the M1.
    launch: ["qemu-aarch64", "-cpu", "neoverse-n1"],
  },
  {
    instructions: "avx512",
    available: supportedInstructions()[0].startsWith("avx2") && existsSync("/usr/include/simde/x86/avx512.h"),
    compile: ["c++", "-mavx2", "-mfma", "-Wno-psabi", "-DK3_EMULATE_AVX512"],
    launch: [],
  },
];

const count = (value) => new Uint8Array(Float64Array.of(value).buffer);
const bytesOf = (view) => new Uint8Array(view.buffer, view.byteOffset, view.byteLength);

/** Stands in for the addon. All memory lives here, and travels to the child and back with each batch. */
function pipeAddon([program, ...args]) {
  class Engine {
    child = spawn(program, args, { stdio: ["pipe", "pipe", "inherit"] });
    closed = once(this.child, "close");
    chunks = this.child.stdout[Symbol.asyncIterator]();
    unread = Buffer.alloc(0);
    idle = Promise.resolve();

    constructor(_instructions, _threads, onEnd) {
      this.onEnd = onEnd;
      // A child that has died is reported by `receive`.
      this.child.stdin.on("error", () => {});
    }

    submit(id, words, operands) {
      const copy = words.slice();
      this.idle = this.idle
        .then(() => this.exchange(copy, operands.map(bytesOf)))
        .catch(String)
        .then((error) => this.onEnd(id, error));
    }

    async exchange(words, buffers) {
      const parts = buffers.flatMap((buffer) => [count(buffer.length), buffer]);
      this.child.stdin.write(Buffer.concat([count(words.byteLength), bytesOf(words), count(buffers.length), ...parts]));
      const error = String(await this.receivePart());
      for (const buffer of buffers) buffer.set(await this.receivePart());
      return error;
    }

    async receivePart() {
      return this.receive((await this.receive(8)).readDoubleLE());
    }

    async receive(length) {
      while (this.unread.length < length) {
        const { done, value } = await this.chunks.next();
        if (done) throw new Error(`${program} ended early: ${await this.closed}`);
        this.unread = Buffer.concat([this.unread, value]);
      }
      const part = this.unread.subarray(0, length);
      this.unread = this.unread.subarray(length);
      return part;
    }

    // A batch here always runs to its end, and the child lives until `close`.
    abort() {}
    keepAlive() {}

    close() {
      this.child.stdin.end();
    }
  }
  return { Engine, allocate: (byteLength) => new Uint8Array(byteLength), release: () => {} };
}

let folder: string;
afterAll(() => rmSync(folder, { recursive: true, force: true }));

// Compiling takes far longer than the cases do, so the targets are built together and hardly optimised.
beforeAll(async () => {
  folder = mkdtempSync(join(tmpdir(), "k3-test-"));
  const cwd = fileURLToPath(new URL("../native", import.meta.url));
  const build = ({ instructions, compile: [compiler, ...own] }) => {
    const flags = ["-std=c++17", "-Og", "-ffp-contract=off", "-pthread", `-DK3_INSTRUCTIONS=${instructions}`];
    const sources = ["pipe.test.cc", `isa/${instructions}.cc`];
    return promisify(execFile)(compiler, [...own, ...flags, ...sources, "-o", join(folder, instructions)], { cwd });
  };
  await Promise.all(targets.filter(({ available }) => available).map(build));
}, 300_000);

for (const { instructions, available, launch } of targets) {
  describe.skipIf(!available)(`${instructions}, emulated`, () => {
    let backend: CpuBackend;
    beforeAll(() => {
      backend = new CpuBackend(pipeAddon([...launch, join(folder, instructions)]), instructions, 2);
      return () => backend[Symbol.asyncDispose]();
    });

    for (const { name, run } of conformanceCases) test(name, () => run(backend));
  });
}
