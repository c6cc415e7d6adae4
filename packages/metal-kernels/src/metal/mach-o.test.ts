// Cross-builds the addon for Apple silicon and reads what it would ask of macOS. Nothing here loads it.
import { execFile, spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { describe, expect, onTestFinished, test } from "vitest";

const run = promisify(execFile);
const root = fileURLToPath(new URL("../..", import.meta.url));
const zig = process.env.ZIG ?? "zig";
// Tests get an empty XDG cache, where zig would compile its C++ library on every run.
process.env.ZIG_GLOBAL_CACHE_DIR ??= join(root, "build/zig");
const buildAddon = (...args) =>
  run(process.execPath, ["--import", "tsx", "../../tools/build-addon.ts", ...args], { cwd: root });

const { js_native_api_symbols, node_api_symbols } = createRequire(import.meta.url)("node-api-headers").symbols.v8;
const nodeApi = new Set([...js_native_api_symbols, ...node_api_symbols].map((name) => `_${name}`));

const [LC_SYMTAB, LC_LOAD_DYLIB, LC_CODE_SIGNATURE] = [0x2, 0xc, 0x1d];

function readMachO(path) {
  const file = readFileSync(path);
  const word = (offset) => file.readUInt32LE(offset);
  const text = (offset) => file.toString("utf8", offset, file.indexOf(0, offset));
  const found = { magic: word(0), cpu: word(4), signed: false, libraries: [], exported: [], lookedUp: [] };
  for (let command = 0, at = 32; command < word(16); command++, at += word(at + 4)) {
    if (word(at) === LC_CODE_SIGNATURE) found.signed = true;
    if (word(at) === LC_LOAD_DYLIB) found.libraries.push(text(at + word(at + 8)));
    if (word(at) !== LC_SYMTAB) continue;
    for (let index = 0; index < word(at + 12); index++) {
      const symbol = word(at + 8) + 16 * index;
      const [name, type, library] = [text(word(at + 16) + word(symbol)), file[symbol + 4], file[symbol + 7]];
      if (type === 0x0f) found.exported.push(name);
      // What is undefined, and names none of the linked libraries (1 to 253), is looked up in the process.
      if (type === 0x01 && (library === 0 || library > 253)) found.lookedUp.push(name);
    }
  }
  return found;
}

/** Symbols that neither a linked library nor Node gives. */
const unprovided = ({ lookedUp }) => lookedUp.filter((name) => !nodeApi.has(name));

describe.skipIf(spawnSync(zig, ["version"]).status !== 0)("with zig", () => {
  // The first build also compiles zig's C++ library.
  test("the addon is a signed arm64 Mach-O that needs only libSystem and Node-API", { timeout: 600_000 }, async () => {
    await buildAddon("metal", "--target", "darwin-arm64");
    const addon = readMachO(join(root, "build/prebuilt/darwin-arm64/metal.node"));
    expect(addon).toMatchObject({ magic: 0xfeedfacf, cpu: 0x0100000c, signed: true });
    expect(addon.libraries).toEqual(["/usr/lib/libSystem.B.dylib"]);
    expect(addon.exported).toContain("_napi_register_module_v1");
    expect(addon.lookedUp).toContain("_napi_define_class");
    expect(unprovided(addon)).toEqual([]);
  });

  test("a planted call to a function that nothing provides is caught", async () => {
    const folder = mkdtempSync(join(tmpdir(), "k3-mach-o-"));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    writeFileSync(join(folder, "fault.c"), "void objc_msgSend(void); void f(void) { objc_msgSend(); }");
    const flags = ["-target", "aarch64-macos.13.0", "-mcpu=apple_m1", "-O3", "-s", "-Wl,-undefined,dynamic_lookup"];
    await run(zig, ["cc", ...flags, "-shared", join(folder, "fault.c"), "-o", join(folder, "fault.node")]);
    expect(unprovided(readMachO(join(folder, "fault.node")))).toEqual(["_objc_msgSend"]);
  });
});

test("an unknown target is refused, with the known ones", async () => {
  await expect(buildAddon("metal", "--target", "win32-x64")).rejects.toThrow(/darwin-arm64.*found.*win32-x64/);
});
