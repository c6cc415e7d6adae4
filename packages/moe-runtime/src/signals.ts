const followersOf = new WeakMap<AbortSignal, Set<AbortController>>();

/**
 * As `AbortSignal.any`, until it is disposed of. With that function, a source that lives as long as a server keeps a
 * record of every signal that was ever made from it.
 */
export function anySignal(...sources: (AbortSignal | undefined)[]): { readonly signal: AbortSignal } & Disposable {
  const controller = new AbortController();
  const groups = sources.filter((source) => source !== undefined).map((source) => follow(source, controller));
  return {
    signal: controller.signal,
    [Symbol.dispose](): void {
      for (const group of groups) group.delete(controller);
    },
  };
}

function follow(source: AbortSignal, controller: AbortController): Set<AbortController> {
  if (source.aborted) controller.abort(source.reason);
  return (followersOf.get(source) ?? watch(source)).add(controller);
}

/** One listener serves all followers, because Node warns of an eleventh. */
function watch(source: AbortSignal): Set<AbortController> {
  const followers = new Set<AbortController>();
  followersOf.set(source, followers);
  source.addEventListener("abort", () => {
    for (const follower of followers) follower.abort(source.reason);
  });
  return followers;
}
