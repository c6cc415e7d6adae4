// The regular expressions of a schema: `pattern`, and what each `format` stands for.

/** Patterns are Unicode ones, in which JavaScript takes no needless escape, such as the `\-` that Python's users write. */
export function unicodePattern(pattern: string): string {
  return pattern.replace(/\\(.)/gs, (whole, escaped: string) =>
    /[ !"#%&',:;<=>@_`~-]/.test(escaped) ? `\\x${escaped.charCodeAt(0).toString(16)}` : whole,
  );
}

const LEAP_YEAR = String.raw`(\d\d(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)`;
const DAY = String.raw`((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)`;
const DATE = String.raw`(\d{4}-${DAY}|${LEAP_YEAR}-02-29)`;
const CLOCK = String.raw`([01]\d|2[0-3]):[0-5]\d`;
const TIME = String.raw`${CLOCK}:[0-5]\d(\.\d{1,9})?(Z|[+-]${CLOCK})`;
const SPAN_OF_DAY = String.raw`T(?=\d)(\d{1,9}H)?(\d{1,9}M)?(\d{1,9}S)?`;
const LABEL = "[a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?";
const MAILBOX = "[\\w!#$%&'*+/=?^`{|}~-]+";
const OCTET = String.raw`(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)`;
const HEX = "[0-9a-fA-F]";
const GROUP = `${HEX}{1,4}`;
const SHORT_IPV6 = [0, 1, 2, 3, 4, 5, 6, 7].map((before) => {
  const left = before > 0 ? `${GROUP}(:${GROUP}){${before - 1}}` : "";
  return before < 7 ? `${left}::(${GROUP}(:${GROUP}){0,${6 - before}})?` : `${left}::`;
});
const URI_CHARACTER = String.raw`([\w.~!$&'()*+,;=:@-]|%${HEX}{2})`;
const URI_PATH = `(/${URI_CHARACTER}*)*`;
const URI_END = String.raw`(\?(${URI_CHARACTER}|[/?])*)?(#(${URI_CHARACTER}|[/?])*)?`;
const URI = String.raw`[a-zA-Z][a-zA-Z0-9+.-]*:(//[\w.~-]+(:\d{1,5})?|${URI_CHARACTER}+)${URI_PATH}${URI_END}`;

/** Each matches only valid texts, and all the usual ones: no leap second, and no quoted mailbox. */
export const FORMATS: ReadonlyMap<string, { readonly pattern: string; readonly maxLength?: number }> = new Map([
  ["date", { pattern: DATE }],
  ["time", { pattern: TIME }],
  ["date-time", { pattern: `${DATE}T${TIME}` }],
  ["duration", { pattern: String.raw`P(?=.)((\d{1,9}Y)?(\d{1,9}M)?(\d{1,9}D)?(${SPAN_OF_DAY})?|\d{1,9}W)` }],
  ["email", { pattern: String.raw`${MAILBOX}(\.${MAILBOX})*@(${LABEL}\.)+${LABEL}`, maxLength: 254 }],
  ["hostname", { pattern: String.raw`(?=[^.]{1,63}(\.[^.]{1,63})*$)${LABEL}(\.${LABEL})*`, maxLength: 253 }],
  ["ipv4", { pattern: String.raw`${OCTET}(\.${OCTET}){3}` }],
  ["ipv6", { pattern: [`${GROUP}(:${GROUP}){7}`, ...SHORT_IPV6].join("|") }],
  ["uuid", { pattern: `${HEX}{8}(-${HEX}{4}){3}-${HEX}{12}` }],
  ["uri", { pattern: URI }],
  ["uri-reference", { pattern: String.raw`${URI}|/?([\w.~-]+${URI_PATH})?${URI_END}` }],
]);
