import { homedir } from "node:os";
import { isAbsolute, join } from "node:path";

const PLACES = {
  state: { variable: "XDG_STATE_HOME", linux: ".local/state", darwin: "Library/Application Support" },
  cache: { variable: "XDG_CACHE_HOME", linux: ".cache", darwin: "Library/Caches" },
};

/** Where k3 keeps what it remembers (`state`) or can make again (`cache`). The folder may not exist yet. */
export function userFolder(kind: "state" | "cache"): string {
  const { variable, linux, darwin } = PLACES[kind];
  const chosen = process.env[variable];
  // The XDG specification says to ignore a relative path.
  if (chosen && isAbsolute(chosen)) return join(chosen, "k3");
  return join(homedir(), process.platform === "darwin" ? darwin : linux, "k3");
}
