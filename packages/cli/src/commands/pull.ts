// k3 pull, and the download behind a hub name given as MODEL.
import { CheckpointError, type PullOptions, pull as pullFiles, verify } from "@k3-engine/expert-store";
import { type HubName, parseHubName } from "@k3-engine/expert-store/internal";
import { inspectModel, ModelError } from "@k3-engine/moe-runtime";
import prettyBytes from "pretty-bytes";
import { interruption, UsageError } from "../io/process.ts";
import { canAsk, confirm } from "../io/question.ts";
import { note, Progress, warn } from "../io/status.ts";
import { keepAwake } from "../jobs/keep-awake.ts";

const ASK_ABOVE_BYTES = 20e9;

interface PullFlags {
  readonly revision?: string;
  readonly drive?: string[];
  readonly yes?: boolean;
}

export async function pull(text: string, folder: string | undefined, flags: PullFlags): Promise<void> {
  if (flags.revision !== undefined && text.includes("@")) {
    throw new UsageError("Give the revision in one way: after @, or by --revision.");
  }
  const full = flags.revision === undefined ? text : `${text}@${flags.revision}`;
  const name = parseHubName(full);
  if (!name) throw new UsageError(`Expected a hub name, as owner/name or owner/name@revision, got "${full}".`);
  if (folder === "") throw new UsageError("Expected a folder, got an empty name. Leave it out to use the cache.");
  const onMetadata = async (partial: string): Promise<void> => {
    const objection = await objectionTo(partial);
    if (objection) warn(`k3 will not be able to run this model. ${objection.message}`);
  };
  const options = { folder, drives: flags.drive, signal: interruption(), onMetadata };
  console.log(await download(name, options, flags.yes ? undefined : "Add --yes to go ahead."));
}

export async function pullForUse(name: HubName, options: Pick<PullOptions, "skipWeights" | "signal">): Promise<string> {
  let hasPlan = false;
  const full = name.revision === undefined ? name.repo : `${name.repo}@${name.revision}`;
  const onPlan = (): void => {
    hasPlan = true;
  };
  const onMetadata = async (partial: string): Promise<void> => {
    const objection = await objectionTo(partial);
    if (objection) throw objection;
  };
  const remedy = `Run \`k3 pull ${full} --yes\` first.`;
  return download(name, { ...options, preferCache: true, onPlan, onMetadata }, remedy).catch((error) => {
    // The name may have been meant as a path.
    if (hasPlan || !(error instanceof CheckpointError)) throw error;
    throw new CheckpointError(`The folder ${full} does not exist, so it was taken as a hub name. ${error.message}`);
  });
}

/** `consent` says how to allow a very large download without a terminal. Undefined if it is allowed already. */
async function download({ repo, revision }: HubName, options: PullOptions, consent?: string): Promise<string> {
  let awake: Disposable | undefined;
  using _ = { [Symbol.dispose]: () => awake?.[Symbol.dispose]() };
  let shown: { phase: string; progress: Progress; startMs: number } | undefined;
  const { folder, hasNewWeights } = await pullFiles(repo, {
    ...options,
    revision,
    onWarning: warn,
    async onPlan(plan) {
      await options.onPlan?.(plan);
      const { commit, filesToFetch, bytesToFetch } = plan;
      awake = keepAwake();
      if (filesToFetch === 0) return;
      const files = `${filesToFetch} ${filesToFetch === 1 ? "file" : "files"}`;
      note(`${repo} at commit ${commit.slice(0, 8)}: ${prettyBytes(bytesToFetch)} to fetch, in ${files}.`);
      if (consent && bytesToFetch > ASK_ABOVE_BYTES) await getConsent(plan.folder, consent, options.signal);
    },
    onProgress({ phase, bytesDone, totalBytes }) {
      if (shown?.phase !== phase) {
        shown?.progress[Symbol.dispose]();
        const progress = new Progress(phase === "fetch" ? "Downloading" : "Checking the files that are already here");
        shown = { phase, progress, startMs: performance.now() };
      }
      const rate = prettyBytes((1000 * bytesDone) / Math.max(1, performance.now() - shown.startMs));
      const detail = `${prettyBytes(bytesDone)} of ${prettyBytes(totalBytes)}, ${rate}/s`;
      shown.progress.update(bytesDone / totalBytes, detail);
    },
  }).finally(() => shown?.progress[Symbol.dispose]());
  if (hasNewWeights) await recordChecksums(folder, options.signal);
  return folder;
}

async function getConsent(folder: string, consent: string, signal: AbortSignal | undefined): Promise<void> {
  if (!canAsk()) {
    throw new Error(`A download of more than ${prettyBytes(ASK_ABOVE_BYTES)} needs your consent. ${consent}`);
  }
  if (!(await confirm(`Download it to ${folder}?`, false, signal))) throw new Error("Nothing was downloaded.");
}

/** What the config alone says against running a model. Other errors may only mean that the weights are yet to come. */
async function objectionTo(folder: string): Promise<ModelError | undefined> {
  try {
    (await inspectModel(folder))[Symbol.dispose]();
  } catch (error) {
    if (error instanceof ModelError) return error;
  }
  return undefined;
}

/** The files have just matched the hub's hashes, so this is the moment to note what their experts should hold. */
async function recordChecksums(folder: string, signal: AbortSignal | undefined): Promise<void> {
  try {
    using info = await inspectModel(folder);
    using progress = new Progress("Recording checksums");
    const { damaged } = await verify(info.folder, info.layout, {
      matchesHub: true,
      signal,
      onWarning: warn,
      onProgress: ({ bytesDone, totalBytes }) => progress.update(bytesDone / totalBytes),
    });
    if (damaged.length > 0) warn(`${damaged[0].path} fails the checksums recorded earlier. Run \`k3 verify\`.`);
  } catch (error) {
    if (error instanceof ModelError) return;
    const reason = signal?.aborted ? "" : ` ${(error as Error).message}`;
    warn(`The download is complete, but its checksums are not. \`k3 verify\` records them.${reason}`);
    signal?.throwIfAborted();
  }
}
