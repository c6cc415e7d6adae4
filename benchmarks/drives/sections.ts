/** A title, and what measures the section and returns its Markdown. */
export type Sections<Settings> = Record<string, [title: string, measure: (settings: Settings) => Promise<string>]>;

/** Prints the named sections, or all. One that fails sets the exit status and stops no other. */
export async function printSections<Settings>(
  sections: Sections<Settings>,
  names: readonly string[],
  settings: Settings,
): Promise<void> {
  // Rigs and scratch folders go on `exit`, which a signal alone would skip.
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => process.exit(1));
  for (const name of names.length > 0 ? names : Object.keys(sections)) {
    const [title, measure] = sections[name];
    const startMs = performance.now();
    try {
      console.log(`\n## ${title}\n\n${await measure(settings)}`);
    } catch (error) {
      console.error(`${name}: ${(error as Error).message}`);
      process.exitCode = 1;
    }
    console.error(`(${name} took ${((performance.now() - startMs) / 1000).toFixed(0)} s)`);
  }
}
