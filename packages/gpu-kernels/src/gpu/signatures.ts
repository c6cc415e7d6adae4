// Parses kernels' declarations. No compiler but Apple's reads their attributes, so anything unusual is refused here.

/** It takes `constant <argsType>&`, then `parameters`, then `uint3` group and `uint` thread index. */
export interface Kernel {
  readonly name: string;
  /** In each threadgroup. */
  readonly threads: number;
  readonly argsType: string;
  readonly argWords: number;
  /** How many pointers follow the arguments. */
  readonly buffers: number;
  /** Those pointers. `type` is what each points at, such as `uint4`. */
  readonly parameters: readonly { name: string; type: string; isConst: boolean }[];
}

const MAX_THREADS = 512;
const MAX_ARG_WORDS = 1024;
const MAX_BUFFERS = 30;

export function withoutComments(source: string): string {
  return source.replace(/\/\/.*|\/\*[\s\S]*?\*\//g, (comment) => comment.replace(/[^\n]/g, ""));
}

function refuse(place: string, expected: string, found: string | number = "nothing"): never {
  throw new Error(`${place}: Expected ${expected}, found ${found}.`);
}

function countWords(place: string, code: string, struct: string): number {
  const body = new RegExp(`\\bstruct ${struct} ?\\{([^}]*)\\}`).exec(code)?.[1];
  if (body === undefined) refuse(place, `a plain struct ${struct} in this file or its headers`);
  let words = 0;
  for (const field of body.split(";").map((text) => text.trim())) {
    if (!field) continue;
    const expected = `only uint, int and float fields and arrays of literal size in ${struct}`;
    const declarators = /^(?:uint|int|float) (.+)$/.exec(field)?.[1] ?? refuse(place, expected, field);
    for (const declarator of declarators.split(",")) {
      const sizes = /^ ?\w+((?:\[[1-9]\d*\])*) ?$/.exec(declarator)?.[1] ?? refuse(place, expected, field);
      words += (sizes.match(/\d+/g) ?? []).reduce((product, size) => product * Number(size), 1);
    }
  }
  if (words < 1 || words > MAX_ARG_WORDS) refuse(place, `1 to ${MAX_ARG_WORDS} words in ${struct}`, words);
  return words;
}

function parsePointer(place: string, text: string, index: number): Kernel["parameters"][number] {
  const pointer = new RegExp(
    `^(device const|const device|device) (\\w+) ?\\* ?(?:__restrict )?(\\w+) \\[\\[buffer\\(${index}\\)\\]\\]$`,
  );
  const [, space, type, name] = pointer.exec(text) ?? refuse(place, `device T* name [[buffer(${index})]]`, text);
  return { name, type, isConst: space !== "device" };
}

export function parseKernels(file: string, source: string): Kernel[] {
  const code = withoutComments(source)
    .replace(/^#line .*/gm, "")
    .replace(/\s+/g, " ");
  const shape = /\[\[max_total_threads_per_threadgroup\((\d+)\)\]\] kernel void (\w+) ?\(([^{;]*)\) ?\{/g;
  const stray = /\bkernel\b.{0,60}|\[\[.{0,60}/.exec(code.replace(shape, ""));
  if (stray) refuse(file, "[[max_total_threads_per_threadgroup(<number>)]] kernel void name(…) {", stray[0]);

  return [...code.matchAll(shape)].map(([, size, name, list]) => {
    const place = `${file}, kernel ${name}`;
    const threads = Number(size);
    if (threads < 32 || threads > MAX_THREADS || threads % 32) {
      refuse(place, `a multiple of 32 threads, at most ${MAX_THREADS}`, threads);
    }
    const [args, ...pointers] = list.split(",").map((text) => text.trim());
    for (const position of ["uint [[thread_index_in_threadgroup]]", "uint3 [[threadgroup_position_in_grid]]"]) {
      const text = pointers.pop();
      if (text?.replace(/ \w+ /, " ") !== position) refuse(place, position.replace(" ", " name "), text);
    }
    const argsType =
      /^constant (\w+) ?& ?\w+ \[\[buffer\(0\)\]\]$/.exec(args)?.[1] ??
      refuse(place, "constant Args& name [[buffer(0)]]", args);
    if (pointers.length > MAX_BUFFERS) refuse(place, `at most ${MAX_BUFFERS} pointers`, pointers.length);
    const parameters = pointers.map((text, index) => parsePointer(place, text, index + 1));
    const argWords = countWords(place, code, argsType);
    return { name, threads, argsType, argWords, buffers: parameters.length, parameters };
  });
}
