// Compiles every native/**/*.cc of the current package into build/Release/<name>.node.
// It calls the C++ compiler directly, so a user needs neither Python nor CMake, and no headers are downloaded.
import { spawn } from "node:child_process";
import { mkdirSync, readdirSync, renameSync } from "node:fs";
import { createRequire } from "node:module";
import { availableParallelism } from "node:os";
import { dirname, join, resolve } from "node:path";

const compiler = words(process.env.CXX ?? "c++");
const require = createRequire(resolve("package.json"));

const compileFlags = [
  "-std=c++17",
  "-O3",
  "-fPIC",
  "-fvisibility=hidden",
  // A compiler that fuses multiply-adds in one loop and not in its twin would make a row depend on its neighbours.
  "-ffp-contract=off",
  "-Wall",
  "-Wextra",
  "-DNAPI_VERSION=8",
  "-DNAPI_CPP_EXCEPTIONS",
  "-DNODE_ADDON_API_CPP_EXCEPTIONS_ALL",
  `-isystem${dirname(require.resolve("node-addon-api"))}`,
  `-isystem${join(dirname(require.resolve("node-api-headers")), "include")}`,
];
// Native threads may outlive the worker that loaded them, so on Linux the addon is never unmapped.
const linkFlags = process.platform === "darwin" ? ["-Wl,-undefined,dynamic_lookup"] : ["-Wl,-z,nodelete"];

function words(text: string): string[] {
  return text.split(/\s+/).filter(Boolean);
}

function compile(args: string[]): Promise<void> {
  const extraFlags = words(process.env.CXXFLAGS ?? "");
  const child = spawn(compiler[0], [...compiler.slice(1), "-pthread", ...args, ...extraFlags], { stdio: "inherit" });
  child.on("error", () => {
    console.error(
      `Cannot run the C++ compiler "${compiler[0]}". Install g++ or Xcode's command line tools, or set CXX.`,
    );
    process.exit(1);
  });
  return new Promise((done) => child.on("close", (status) => (status === 0 ? done() : process.exit(1))));
}

const output = `build/Release/${process.argv[2]}.node`;
const sources = readdirSync("native", { recursive: true, encoding: "utf8" }).filter(
  (file) => file.endsWith(".cc") && !file.endsWith(".test.cc"),
);
const objectOf = (source: string): string => `build/objects/${source.replaceAll("/", "-")}.o`;

mkdirSync("build/objects", { recursive: true });
mkdirSync("build/Release", { recursive: true });
const waiting = sources.values();
await Promise.all(
  Array.from({ length: availableParallelism() }, async () => {
    for (const source of waiting)
      await compile([...compileFlags, "-c", join("native", source), "-o", objectOf(source)]);
  }),
);
// A process that has the old addon loaded keeps its file.
await compile(["-shared", ...linkFlags, ...sources.map(objectOf), "-o", `${output}.new`]);
renameSync(`${output}.new`, output);
