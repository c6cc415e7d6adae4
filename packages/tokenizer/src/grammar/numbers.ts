// Numbers within bounds, and multiples. The arithmetic is exact: a number is a count of its last decimal place.
import type { Kind } from "../schema/reader.ts";
import { alt, bytes, EMPTY, lazy, NOTHING, newId, oneOf, repeat, seq, type Term, union } from "./terms.ts";

/** These end a run of digits. 20 hold any 64-bit id. */
const WHOLE_DIGITS = 20;
const FRACTION_DIGITS = 17;
/** A double holds so many digits exactly, and so keeps a multiple one. */
const EXACT_DIGITS = 15;

const DIGIT = oneOf([[0x30, 0x39]]);
const optional = (...terms: Term[]): Term => alt(seq(...terms), EMPTY);
const INTEGER = seq(optional(bytes("-")), alt(bytes("0"), oneOf([[0x31, 0x39]], repeat(DIGIT, 0, WHOLE_DIGITS - 1))));
const NUMBER = seq(
  INTEGER,
  optional(bytes("."), repeat(DIGIT, 1, FRACTION_DIGITS)),
  optional(alt(bytes("e"), bytes("e-"), bytes("e+")), repeat(DIGIT, 1, 2)),
);

/** The digits that JavaScript prints, and how many of them follow the point. */
function decimal(value: number): { digits: bigint; places: number } {
  const [, whole, fraction = "", exponent = "0"] = /^(-?\d+)(?:\.(\d+))?(?:e(.+))?$/.exec(String(value)) ?? [];
  const places = fraction.length - Number(exponent);
  return { digits: BigInt(whole + fraction) * tenTo(Math.max(0, -places)), places: Math.max(0, places) };
}

const tenTo = (power: number): bigint => 10n ** BigInt(power);
const gcd = (a: bigint, b: bigint): bigint => (b === 0n ? a : gcd(b, a % b));
const larger = (a: bigint, b: bigint): bigint => (a > b ? a : b);
const smaller = (a: bigint, b: bigint): bigint => (a < b ? a : b);

/** The fewest units of the place that reach `value`. */
function unitsOf(value: number, places: number): bigint {
  const own = decimal(value);
  const [scaled, divisor] = [own.digits * tenTo(places), tenTo(own.places)];
  return scaled / divisor + (scaled % divisor > 0n ? 1n : 0n);
}

/** A reader rounds to a double, so an exclusive bound gives way to the next one. */
function above(value: number): number {
  if (value === 0) return Number.MIN_VALUE;
  const bits = new BigInt64Array(new Float64Array([value]).buffer);
  bits[0] += value > 0 ? 1n : -1n;
  return Math.min(new Float64Array(bits.buffer)[0], Number.MAX_VALUE);
}

export class Numbers {
  readonly #lows: number[];
  /** Negated, so that they are lower bounds too. */
  readonly #highs: number[];
  readonly #factors: number[];

  constructor(private readonly kind: Kind) {
    const { schemas } = kind;
    const isInt32 = schemas.some(({ format }) => format === "int32");
    const bounds = (inclusive: number | undefined, exclusive: number | undefined, sign: number): number[] => [
      ...(inclusive === undefined ? [] : [sign * inclusive]),
      ...(exclusive === undefined ? [] : [above(sign * exclusive)]),
      ...(isInt32 ? [1 - 2 ** 31] : []),
    ];
    this.#lows = schemas.flatMap((schema) => bounds(schema.minimum, schema.exclusiveMinimum, 1));
    this.#highs = schemas.flatMap((schema) => bounds(schema.maximum, schema.exclusiveMaximum, -1));
    this.#factors = schemas.flatMap(({ multipleOf }) => multipleOf ?? []);
  }

  has(value: number): boolean {
    const isMultiple = (factor: number): boolean => {
      const places = Math.max(decimal(value).places, decimal(factor).places);
      return unitsOf(value, places) % unitsOf(factor, places) === 0n;
    };
    const isWithin = this.#lows.every((low) => value >= low) && this.#highs.every((high) => -value >= high);
    return Number.isFinite(value) && isWithin && this.#factors.every(isMultiple);
  }

  /** With a bound or a factor they have no exponent. */
  term(): Term {
    const isInteger = this.kind.type === "integer";
    const bounds = [...this.#lows, ...this.#highs];
    if (bounds.length + this.#factors.length === 0) return isInteger ? INTEGER : NUMBER;
    const factors = isInteger ? [1, ...this.#factors] : this.#factors;
    const finest = bounds.filter((bound) => Math.abs(bound) > Number.MIN_VALUE && Math.abs(bound) < 1e-9);
    let places = Math.max(...(factors.length > 0 ? factors : [10 ** -FRACTION_DIGITS, ...finest]).map(placesOf));
    let factor = factors.map((each) => unitsOf(each, places)).reduce((a, b) => (a * b) / gcd(a, b), 1n);
    if (isInteger) [factor, places] = [factor / tenTo(places), 0];

    const [lows, highs] = [this.#lows, this.#highs].map((list) => list.map((bound) => unitsOf(bound, places)));
    const usual = this.#factors.length > 0 ? tenTo(EXACT_DIGITS) : tenTo(WHOLE_DIGITS + places);
    // A range that lies wholly beyond the usual digits needs more.
    const reach = [...lows, ...highs].reduce((most, bound) => larger(most, 10n * bound), usual - 1n);
    const [low, high] = [lows.reduce(larger, -reach), -highs.reduce(larger, -reach)];
    return alt(
      magnitudes(larger(low, 0n), high, factor, places),
      seq(bytes("-"), magnitudes(larger(-high, 1n), -low, factor, places)),
    );
  }
}

const placesOf = (value: number): number => decimal(Number(value.toPrecision(EXACT_DIGITS))).places;

/** The multiples of `factor` from `low` to `high`, all three in units of the last of `places` decimals. */
function magnitudes(low: bigint, high: bigint, factor: bigint, places: number): Term {
  const id = newId();
  const unit = tenTo(places);
  const holdsOne = (start: bigint, count: bigint): boolean => {
    const last = smaller(start + count - 1n, high);
    return last >= 0n && last - (last % factor) >= larger(start, low);
  };

  function after(text: string): Term {
    const [whole, fraction] = text.split(".") as [string, string?];
    if (/^0\d/.test(whole) || (fraction !== undefined && Math.max(1, fraction.length) > places)) return NOTHING;
    const digits = BigInt(whole + (fraction ?? ""));
    const size = tenTo(places - (fraction?.length ?? 0));
    let isLive = holdsOne(digits * size, size);
    if (fraction === undefined && digits > 0n) {
      for (let wider = 10n * size; !isLive && digits * wider <= high; wider *= 10n) {
        isLive = holdsOne(digits * wider, wider);
      }
    }
    if (!isLive) return NOTHING;

    // Texts of one length have the same endings if they compare alike with each bound's digits, and have one remainder.
    const sides = [low, high].map((bound) => {
      const own = fraction === undefined ? BigInt(String(bound / unit).slice(0, whole.length)) : bound / size;
      return digits < own ? "<" : digits > own ? ">" : "=";
    });
    const key = `${id}:${whole.length}.${fraction?.length}${sides}${digits % factor}${digits === 0n}`;
    const isFinal = fraction !== "" && holdsOne(digits * size, 1n);
    return lazy(key, isFinal, () => choices(text, fraction === undefined ? "0123456789." : "0123456789"));
  }

  const choices = (text: string, characters: string): Term =>
    union([NOTHING, ...[...characters].map((character) => seq(bytes(character), after(text + character)))]);
  return choices("", "0123456789");
}
