// Builds the addons with sanitizers in a scratch copy of the checkout, and runs their tests and the demo there.
// docs/internals/hardening.md says what that covers.
//   npx tsx tools/sanitize.ts address|thread [PACKAGE...]
import { execFileSync, spawnSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { repository } from "./fixtures.ts";

const SANITIZERS = new Map([
  ["address", { checks: "address,undefined,float-cast-overflow", runtime: "libasan.so" }],
  ["thread", { checks: "thread", runtime: "libtsan.so" }],
]);
/** The names of the test files that enter each addon. Metal's build their own, over the stand-in. */
const TESTS: Record<string, string[]> = {
  "io-scheduler": ["addon", "buffer-pool", "native-drive", "native-drive.paced", "native-drive.process"],
  "cpu-kernels": ["addon", "backend", "conformance", "threads"],
  "metal-kernels": ["host"],
  "cuda-kernels": ["host"],
};

const [kind, ...chosen] = process.argv.slice(2);
const sanitizer = SANITIZERS.get(kind);
if (!sanitizer || process.platform !== "linux" || chosen.some((name) => !Object.hasOwn(TESTS, name))) {
  console.error(`Expected Linux, and the arguments address|thread [${Object.keys(TESTS).join("] [")}].`);
  process.exit(2);
}
const packages = chosen.length > 0 ? chosen : Object.keys(TESTS);
const runtime = execFileSync("g++", [`-print-file-name=${sanitizer.runtime}`], { encoding: "utf8" }).trim();
const scratch = mkdtempSync(join(tmpdir(), `k3-${kind}-`));
const reports = join(scratch, "reports");

// A child process that a test expects to fail could hide a report, so reports go to files.
const options = `log_path=${reports}/report:allocator_may_return_null=1`;
const building = {
  CXX: "env -u LD_PRELOAD g++",
  // The vptr check opens a pipe, so it reports sound objects in the test that leaves no descriptor free.
  CXXFLAGS: `-O1 -g1 -fsanitize=${sanitizer.checks} -fno-sanitize=vptr -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS`,
};
const running = {
  ...building,
  // Node is not instrumented, so the runtime has to be loaded ahead of it. Node also frees little at exit.
  // Without the C++ library beside it, the thread runtime crashes the shells that tests start.
  LD_PRELOAD: `${runtime} libstdc++.so.6`,
  ASAN_OPTIONS: `${options}:detect_leaks=0`,
  UBSAN_OPTIONS: `${options}:print_stacktrace=1`,
  // It cannot see the atomics of V8 and the bundler, so it would take their calls of memcpy and free for races.
  TSAN_OPTIONS: `${options}:ignore_interceptors_accesses=1`,
};

function copyCheckout(): void {
  const listing = execFileSync("git", ["ls-files", "-z", "--cached", "--others", "--exclude-standard"], {
    cwd: repository,
    encoding: "utf8",
  });
  const links = readdirSync(join(repository, "packages")).map((name) => `packages/${name}/node_modules`);
  for (const path of [...listing.split("\0").filter(Boolean), ...links]) {
    if (!existsSync(join(repository, path))) continue;
    cpSync(join(repository, path), join(scratch, path), { recursive: true, verbatimSymlinks: true });
  }
  symlinkSync(join(repository, "node_modules"), join(scratch, "node_modules"));
  mkdirSync(reports);
}

/** Vitest would pass over a file that has been renamed. */
function findTest(name: string, test: string): string {
  const folder = `packages/${name}/src`;
  const files = readdirSync(join(scratch, folder), { recursive: true, encoding: "utf8" });
  const found = files.find((file) => basename(file) === `${test}.test.ts`);
  if (!found) throw new Error(`Expected ${test}.test.ts below ${folder}, found none. Correct the list in this script.`);
  return join(folder, found);
}

const failures: string[] = [];

function step(name: string, folder: string, env: Record<string, string>, command: string[]): boolean {
  console.error(`\n${name}`);
  const settings = Object.entries(env).map(([key, value]) => `${key}=${value}`);
  // GCC's runtimes need addresses that newer kernels hand out at random.
  const { status } = spawnSync("setarch", ["-R", "env", ...settings, ...command], {
    cwd: join(scratch, folder),
    stdio: ["ignore", "inherit", "inherit"],
  });
  if (status !== 0) failures.push(name);
  return status === 0;
}

copyCheckout();
const node = [process.execPath, "--import", "tsx"];
for (const name of packages) {
  const build = [...node, "../../tools/build-addon.ts", name.split("-")[0]];
  if (name !== "metal-kernels" && !step(`Building ${name}`, `packages/${name}`, building, build)) continue;
  const filters = TESTS[name].map((test) => findTest(name, test));
  const vitest = [process.execPath, "node_modules/vitest/vitest.mjs", "run", "--testTimeout=900000"];
  step(`Testing ${name}`, ".", running, [...vitest, "--hookTimeout=900000", ...filters]);
}
if (packages.includes("io-scheduler") && packages.includes("cpu-kernels")) {
  const home = Object.fromEntries(["CONFIG", "STATE", "DATA", "CACHE"].map((use) => [`XDG_${use}_HOME`, scratch]));
  const demo = ["packages/cli/src/main.ts", "run", "demo", "It was", "--backend", "cpu", "--max-tokens", "24"];
  step("Running the demo", ".", { ...running, ...home }, [...node, ...demo]);
}

for (const name of readdirSync(reports)) {
  const text = readFileSync(join(reports, name), "utf8");
  console.error(text);
  failures.push(`reports/${name}`);
}
if (failures.length > 0) {
  console.error(`\nFailed: ${failures.join(", ")}. The copy is still in ${scratch}.`);
  process.exit(1);
}
rmSync(scratch, { recursive: true });
console.log(`\nThe ${kind} sanitizer found nothing in ${packages.join(", ")}.`);
