export interface HubName {
  /** `owner/name` */
  readonly repo: string;
  /** A branch, a tag or a commit. */
  readonly revision?: string;
}

const PART = /^\w(?:[\w.-]{0,94}\w)?$/;

/** Reads `owner/name` or `owner/name@revision`. Undefined for anything that the hub would not take as a name. */
export function parseHubName(text: string): HubName | undefined {
  const [, owner = "", name = "", revision] = /^([^/@]+)\/([^/@]+)(?:@(.+))?$/.exec(text) ?? [];
  const isValid = [owner, name].every((part) => PART.test(part) && !/--|\.\./.test(part));
  return isValid && (revision === undefined || isPlainPath(revision))
    ? { repo: `${owner}/${name}`, revision }
    : undefined;
}

/** Whether joining it to a folder stays inside that folder, and it can be written in a URL. */
export function isPlainPath(path: string): boolean {
  return !/[\p{Cc}\p{Cs}\\]/u.test(path) && path.split("/").every((part) => !["", ".", ".."].includes(part));
}

export function isCommit(revision: string): boolean {
  return /^[0-9a-f]{40}$/.test(revision);
}
