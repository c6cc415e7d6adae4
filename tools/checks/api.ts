// Compares each entry point's built types with its report in the package's api/ folder. --write rewrites the reports.
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { CompilerState, Extractor, ExtractorConfig, ExtractorLogLevel } from "@microsoft/api-extractor";
import { repository } from "../fixtures.ts";
import { filesMatching, manifests } from "./workspace.ts";

const { values } = parseArgs({ options: { write: { type: "boolean" } } });
const scratch = join(repository, "build/api");

const entries = [...manifests()].flatMap(([folder, { exports = {} }]) =>
  Object.entries(exports).flatMap(([subpath, { types }]) =>
    types && subpath !== "./internal"
      ? { folder, name: subpath.slice(2) || "index", types: join(repository, folder, types) }
      : [],
  ),
);
const typeFiles = entries.map(({ types }) => types);

function configOf({ folder, name, types }: (typeof entries)[number]): ExtractorConfig {
  const reportFolder = join(scratch, folder);
  mkdirSync(reportFolder, { recursive: true });
  const compilerOptions = {
    module: "NodeNext",
    lib: ["ES2024", "ESNext.Disposable"],
    types: ["node"],
    skipLibCheck: true,
  };
  return ExtractorConfig.prepare({
    configObjectFullPath: undefined,
    packageJsonFullPath: join(repository, folder, "package.json"),
    configObject: {
      projectFolder: repository,
      mainEntryPointFilePath: types,
      newlineKind: "lf",
      compiler: { overrideTsconfig: { compilerOptions, files: typeFiles } },
      apiReport: { enabled: true, reportFileName: name, reportFolder, reportTempFolder: reportFolder },
      messages: {
        compilerMessageReporting: { default: { logLevel: ExtractorLogLevel.Error } },
        // A type that users meet and cannot name would change without the report showing it.
        extractorMessageReporting: { "ae-forgotten-export": { logLevel: ExtractorLogLevel.Error } },
      },
    },
  });
}

/** A further entry point need not repeat the types of its package's main one, whose report is made first. */
function isInMainEntry(folder: string, complaint: string): boolean {
  const symbol = /^The symbol "(\w+)" needs to be exported/.exec(complaint)?.[1];
  const main = join(scratch, folder, "index.api.md");
  return symbol !== undefined && existsSync(main) && readFileSync(main, "utf8").includes(`export interface ${symbol} `);
}

const faults: string[] = [];
const unclaimed = new Set(filesMatching(/^packages\/[^/]+\/api\//));
const compilerState = CompilerState.create(configOf(entries[0]), { additionalEntryPoints: typeFiles });
for (const entry of entries) {
  const path = `${entry.folder}/api/${entry.name}.api.md`;
  unclaimed.delete(path);
  Extractor.invoke(configOf(entry), {
    compilerState,
    localBuild: true,
    messageCallback(message) {
      message.handled = true;
      if (isInMainEntry(entry.folder, message.text)) return;
      if (message.logLevel === ExtractorLogLevel.Error) faults.push(`${path}: ${message.text}`);
    },
  });
  // Everything in a report is public, and a new comment is no change of the interface.
  const report = readFileSync(join(scratch, entry.folder, `${entry.name}.api.md`), "utf8").replace(
    /^ *\/\/ (@public|\(undocumented\)|\(No @packageDocumentation).*\n/gm,
    "",
  );
  const file = join(repository, path);
  if (values.write) {
    mkdirSync(join(file, ".."), { recursive: true });
    writeFileSync(file, report);
  } else if (!existsSync(file) || readFileSync(file, "utf8") !== report) {
    faults.push(`${path} differs from the built types. Run "pnpm api --write", and check that the change only adds.`);
  }
}
for (const path of unclaimed) faults.push(`${path} has no entry point. A released entry point must stay.`);

rmSync(scratch, { recursive: true });
for (const fault of faults) console.error(fault);
process.exitCode = faults.length > 0 ? 1 : 0;
