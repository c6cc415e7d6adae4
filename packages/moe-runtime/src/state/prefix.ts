export function commonPrefix(a: ArrayLike<number>, b: ArrayLike<number>): number {
  const most = Math.min(a.length, b.length);
  let length = 0;
  while (length < most && a[length] === b[length]) length++;
  return length;
}

/** How many of `tokens` a state of `saved` spares. The last token is always computed, since its logits are wanted. */
export function reusable(saved: ArrayLike<number>, tokens: readonly number[], isRewindable: boolean): number {
  const common = Math.min(commonPrefix(saved, tokens), tokens.length - 1);
  return isRewindable || common === saved.length ? common : 0;
}

/** Whether a state of the tokens `a` is of use wherever one of `b` is. */
export function covers(a: ArrayLike<number>, b: ArrayLike<number>, isRewindable: boolean): boolean {
  return (isRewindable || a.length === b.length) && commonPrefix(a, b) === b.length;
}
