// Writes native/commands.h from the tables of operations and of weight formats.
import { type Field, type Fields, FORMAT_NAMES, FORMATS, OPERATIONS, sizeNames } from "@k3-engine/kernels";

const WIDTH = 120;

const capital = (name: string): string => name[0].toUpperCase() + name.slice(1);
const constant = (name: string): string => `k${capital(name)}`;

/** Breaks a list into lines that line up after `opening`. */
function list(opening: string, items: readonly string[], closing: string): string {
  const lines = [opening];
  for (const [i, item] of items.entries()) {
    const text = item + (i < items.length - 1 ? "," : closing);
    if (i === 0) lines[0] += text;
    else if (`${lines.at(-1)} ${text}`.length <= WIDTH) lines[lines.length - 1] += ` ${text}`;
    else lines.push(" ".repeat(opening.length) + text);
  }
  return lines.join("\n");
}

/** A field's C++ type, and the expression that reads it. Groups and choices declare their type in `types`. */
function cpp(key: string, field: Field, types: Set<string>): [type: string, read: string] {
  switch (field.type) {
    case "tensor":
      return ["Tensor", `read.${field.optional ? "optional" : "tensor"}(${field.rows}, ${field.columns})`];
    case "array":
      return ["Tensor", `read.array(${field.rows}, ${field.columns})`];
    case "weights": {
      const formats = field.formats.map((format) => `Format::${constant(format)}`);
      const only = field.formats === FORMAT_NAMES ? "" : `, {${formats.join(", ")}}`;
      return ["Weights", `read.weights(${field.rows}, ${field.columns}${only})`];
    }
    case "indices":
      return ["std::vector<size_t>", `read.indices(${field.below})`];
    case "size":
      return ["size_t", `read.within(${[key, field.least, field.most ?? []].flat().join(", ")})`];
    case "number":
      return ["float", "read.number()"];
    case "flag":
      return ["bool", "read.flag()"];
    case "choice":
      types.add(`enum class ${capital(key)} { ${field.choices.map(constant).join(", ")} };`);
      return [capital(key), `${capital(key)}(read.choice(${field.choices.length}))`];
    case "group":
      return [capital(key), `${capital(key)}{${declare(key, field.fields, types).join(", ")}}`];
  }
}

/** Adds a struct to `types`, and returns the expressions that read its members. */
function declare(name: string, fields: Fields, types: Set<string>): string[] {
  const members = Object.entries(fields).map(([key, field]) => [key, ...cpp(key, field, types)]);
  const runs = members.map(([key, type], i) => {
    return `${type === members[i - 1]?.[1] ? "" : `${type} `}${key}${type === members[i + 1]?.[1] ? "," : ";"}`;
  });
  types.add(`struct ${capital(name)} { ${runs.join(" ")} };`);
  return members.map(([, , read]) => read);
}

export function commandsHeader(): string {
  const types = new Set<string>();
  const cases = Object.entries(OPERATIONS).map(([kind, { fields }], code) => {
    const sizes = [...sizeNames(fields).keys()].map((name) => `${name} = read.size()`);
    const last = code === Object.keys(OPERATIONS).length - 1;
    return [
      `    ${last ? "default" : `case ${code}`}: {`,
      list("      const double ", sizes, ";"),
      list(`      return ${capital(kind)}{`, declare(kind, fields, types), "};"),
      "    }",
    ].join("\n");
  });
  const layouts = Object.values(FORMATS).map(({ bits, scales: { rows = 1, columns = 1, bytes = 0 } = {} }) => {
    return `{${bits}, ${rows}, ${columns}, ${bytes}}`;
  });
  return `// Generated from ops.ts and formats.ts in @k3-engine/kernels, by: vitest run cpu-kernels/src/commands --update
// clang-format off
#pragma once

#include <variant>
#include <vector>

#include "operands.h"

namespace k3 {

${list("enum class Format { ", FORMAT_NAMES.map(constant), " };")}
${list("constexpr Layout kLayouts[] = {", layouts, "};")}
constexpr size_t valueBytes(Format format, size_t columns) {
  const size_t bits = kLayouts[size_t(format)].bits;
  // A compiler may not cancel the eights itself, since the product could wrap.
  return bits % 8 ? columns * bits / 8 : columns * (bits / 8);
}

// An optional tensor that is absent has no rows.
${[...types].join("\n")}

${list("using Command = std::variant<", Object.keys(OPERATIONS).map(capital), ">;")}

// Braces evaluate their members in order.
template <class Reader>
Command readCommand(Reader& read) {
  switch (read.choice(std::variant_size_v<Command>)) {
${cases.join("\n")}
  }
}

}  // namespace k3
`;
}
