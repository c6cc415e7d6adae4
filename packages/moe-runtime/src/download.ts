// Downloads of models: the config is checked before the weights come, and the experts' checksums are recorded after.
import { type PullOptions, pull, resolveModel } from "@k3-engine/expert-store";
import { ModelError } from "./errors.ts";
import { inspectModel } from "./model-info.ts";
import { verifyWeights, warnOfDamage } from "./verify.ts";

/** Those of the store's `pull`. Its progress has a last phase here, in which checksums are recorded. */
export interface DownloadOptions extends Omit<PullOptions, "onProgress" | "onMetadata" | "onWeights"> {
  onProgress?(progress: { phase: "check" | "fetch" | "copy" | "record"; bytesDone: number; totalBytes: number }): void;
}

/** The folder of a path or hub name. The weights of a hub model are fetched only if k3 can run it. */
export function findModel(
  model: string,
  options: Omit<DownloadOptions, "revision" | "folder" | "drives"> = {},
): Promise<string> {
  return resolveModel(
    model,
    withChecks(options, (error) => Promise.reject(error)),
  );
}

/** `k3 pull`: downloads or updates `owner/name`, and gives its folder. It only warns of a model that k3 cannot run. */
export async function pullModel(repo: string, options: DownloadOptions = {}): Promise<string> {
  const warn = ({ message }: Error): void => options.onWarning?.(`k3 will not be able to run this model. ${message}`);
  return (await pull(repo, withChecks(options, warn))).folder;
}

function withChecks(options: DownloadOptions, onUnsupported: (error: ModelError) => Promise<void> | void): PullOptions {
  const { signal, onWarning } = options;
  return {
    ...options,
    // Other errors may only mean that the weights are yet to come.
    onMetadata: (folder) =>
      inspectModel(folder).then(
        (info) => info[Symbol.dispose](),
        (error) => (error instanceof ModelError ? onUnsupported(error) : undefined),
      ),
    async onWeights(folder) {
      try {
        using info = await inspectModel(folder);
        const verification = await verifyWeights(info, {
          matchesHub: true,
          signal,
          onWarning,
          onProgress: (progress) => options.onProgress?.({ ...progress, phase: "record" }),
        });
        warnOfDamage(verification, onWarning);
      } catch (error) {
        if (error instanceof ModelError) return;
        const reason = signal?.aborted ? "" : ` ${(error as Error).message}`;
        onWarning?.(`The download is complete, but its checksums are not. \`k3 verify\` records them.${reason}`);
        signal?.throwIfAborted();
      }
    },
  };
}
