// A queue's URL may hold a password, so no message quotes it.
export interface Address {
  /** The URL without its user and password, for messages. */
  readonly label: string;
  readonly host: string;
  readonly port: number;
  readonly db: number;
  readonly username?: string;
  readonly password?: string;
  readonly isTls: boolean;
}

const DEFAULT_PORT = 6379;

export function addressOf(text: string): Address {
  if (!/^rediss?:\/\//i.test(text)) throw refusal("one that begins otherwise");
  if (!URL.canParse(text)) throw refusal("one that cannot be read");
  const url = new URL(text);
  if (url.hostname === "") throw refusal("no host");
  if (!/^\/?\d{0,9}$/.test(url.pathname) || url.search || url.hash) throw refusal("more than a number after the host");
  if (url.port === "0") throw refusal("port 0");
  return {
    label: `${url.protocol}//${url.host}${url.pathname}`,
    host: url.hostname.replace(/^\[|\]$/g, ""),
    port: url.port === "" ? DEFAULT_PORT : Number(url.port),
    db: Number(url.pathname.slice(1)),
    username: decode(url.username),
    password: decode(url.password),
    isTls: url.protocol === "rediss:",
  };
}

/** Throws a `TypeError` that quotes nothing of the URL. */
export function checkQueueUrl(url: string): void {
  addressOf(url);
}

function decode(text: string): string | undefined {
  try {
    return decodeURIComponent(text) || undefined;
  } catch {
    throw refusal("a stray %");
  }
}

function refusal(found: string): TypeError {
  return new TypeError(
    `Expected a queue URL such as redis://HOST or rediss://USER:PASSWORD@HOST:PORT/DATABASE, found ${found}. ` +
      "Check it, and percent-encode any / ? # or % in the password.",
  );
}
