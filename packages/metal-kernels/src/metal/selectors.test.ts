// Holds the host's selectors and constants against declarations that were generated from Apple's SDK.
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { loadStandIn, nativeSources } from "./stand-in.test-support.ts";

const read = (path) => readFileSync(path, "utf8");
const types = fileURLToPath(new URL("../../node_modules/@nativescript/macos-node-api/types", import.meta.url));
const sdk = ["Metal", "Foundation", "Runtime"].map((name) => read(`${types}/${name}.d.ts`)).join("\n");
const host = nativeSources("metal").map(read).join("\n");
const methods = (await loadStandIn()).methods();

/** The lines that declare members of a class or protocol, and of all that it inherits from. */
function membersOf(type) {
  const [, heading, body] = new RegExp(`^declare (?:class|interface) ${type}\\b(.*)\\{$([^]*?)^\\}`, "m").exec(sdk);
  const parents = heading.replace(/<.*?>/g, "").match(/\b(NS|MTL)\w+/g) ?? [];
  return [...body.split("\n"), ...parents.flatMap(membersOf)];
}

/** The declarations drop a selector's colons and join its parts in camel case. */
function isDeclared(method) {
  const [, isClass, type, selector] = /^(\+?)(\w+) (\S+)$/.exec(method);
  const name = selector.replace(/:(.?)/g, (_, next) => next.toUpperCase());
  const argumentCount = selector.split(":").length - 1;
  const setProperty = argumentCount === 1 && /^set(\w)(\w*):$/.exec(selector);
  return membersOf(type).some((line) => {
    const [, isStatic, readOnly, member, rest] = /^ {2}(static )?(readonly |get )?(\w+)(.*)/.exec(line) ?? [];
    if (!member || Boolean(isStatic) !== Boolean(isClass)) return false;
    if (readOnly || rest.startsWith(":")) {
      if (setProperty && !readOnly && member === setProperty[1].toLowerCase() + setProperty[2]) return true;
      return member === name && argumentCount === 0;
    }
    // `this` is TypeScript's, and a block's own parameters are numbered.
    return member === name && (rest.match(/\b(?!this|args|p\d)\w+: /g) ?? []).length === argumentCount;
  });
}

const selectorsIn = (source) =>
  new Set([...source.matchAll(/\b(?:send(?:<[^(]*>)?|responds)\([^;]*?[\w)],\s+"([\w:]+)"/g)].map(([, name]) => name));

function wrongConstants(source) {
  const enums = [...sdk.matchAll(/^declare const (MTL\w+): \{$([^}]*)\}/gm)];
  const apple = new Set(
    enums.flatMap(([, type, body]) =>
      [...body.matchAll(/(\w+): (\d+)/g)].map(
        ([, name, value]) => `${type.replace(/Options$/, "")}${name.replace(/^Version/, "")} = ${value}`,
      ),
    ),
  );
  return source.match(/\bMTL\w+ = \d+/g).filter((constant) => !apple.has(constant));
}

test("the stand-in knows exactly the selectors that the host sends", () => {
  expect(selectorsIn(host)).toEqual(new Set(methods.map((method) => method.split(" ")[1])));
});

test("Apple declares each of them, on that receiver and with that many arguments", () => {
  expect(methods.filter((method) => !isDeclared(method))).toEqual([]);
});

test("constants have Apple's values", () => {
  expect(wrongConstants(host)).toEqual([]);
});

test.each([
  "MTLCommandBuffer waitUntilComplete",
  "MTLCommandQueue computeCommandEncoder",
  "MTLComputeCommandEncoder setBuffer:offsetAtIndex:",
  "MTLResidencySet addAllocation",
  "MTLDevice setMaxBufferLength:",
  "NSString stringWithUTF8String:",
])("the planted method %s is caught", (method) => {
  expect(isDeclared(method)).toBe(false);
});

test("a misspelt selector and a wrong constant, planted in the host, are caught", () => {
  expect(selectorsIn(host.replace('"endResidency"', '"stopResidency"'))).toContain("stopResidency");
  expect(wrongConstants(host.replace("MTLMathModeSafe = 0", "MTLMathModeSafe = 2"))).toEqual(["MTLMathModeSafe = 2"]);
});
