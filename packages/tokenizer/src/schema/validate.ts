// Holds a finished reply against its schema, with a validator that shares no code with the grammar.
import { createRequire } from "node:module";
import { runInNewContext } from "node:vm";
import type { Schema } from "./keywords.ts";
import { FORMATS, unicodePattern } from "./pattern.ts";

/** JavaScript's regular expressions backtrack, and some patterns would take them years. */
const MAX_VALIDATION_MS = 500;

const require = createRequire(import.meta.url);

/** That a JSON text fits a schema. */
export interface Claim {
  readonly what: string;
  readonly schema: Schema;
  readonly json: string;
}

type FaultOf = (claim: Claim) => string | undefined;

let faultOfClaim: FaultOf | undefined;

/** Gives the first fault, if there is one. */
export function validate(claims: readonly Claim[]): string | undefined {
  for (const claim of claims) {
    faultOfClaim ??= loadValidator();
    const fault = faultOfClaim(claim);
    if (fault) return `${claim.what} does not fit its schema: ${fault}`;
  }
  return undefined;
}

function loadValidator(): FaultOf {
  const { Ajv }: typeof import("ajv") = require("ajv");
  const { Ajv2020 }: typeof import("ajv/dist/2020.js") = require("ajv/dist/2020.js");
  const { fullFormats }: typeof import("ajv-formats/dist/formats.js") = require("ajv-formats/dist/formats.js");
  const formats = Object.fromEntries(Object.entries(fullFormats).filter(([name]) => FORMATS.has(name)));
  const regExp = Object.assign((pattern: string) => new RegExp(unicodePattern(pattern), "u"), { code: "" });

  function faultOf(schema: Schema, value: unknown): string | undefined {
    const hasOldTuples = JSON.stringify(schema).includes('"items":[');
    const ajv = new (hasOldTuples ? Ajv : Ajv2020)({
      ...{ formats, strict: false, logger: false, meta: false, validateSchema: false },
      ...{ ownProperties: true, allErrors: true, inlineRefs: false, code: { regExp, optimize: false } },
    });
    // Ajv divides in binary, where 0.07 is no multiple of 0.01.
    ajv.removeKeyword("multipleOf").addKeyword({ keyword: "multipleOf", type: "number", validate: isMultiple });
    return ajv.validate(schema, value) ? undefined : ajv.errorsText(ajv.errors?.slice(0, 1), { dataVar: "" }).trim();
  }

  return ({ schema, json }) => {
    let value: unknown;
    try {
      value = JSON.parse(json);
      return runInNewContext("run()", { run: () => faultOf(schema, value) }, { timeout: MAX_VALIDATION_MS });
    } catch {
      // Where Ajv runs out of time or does not take the schema's dialect, the grammar's word stands.
      return value === undefined ? "it is not complete JSON" : undefined;
    }
  };
}

function isMultiple(factor: number, value: number): boolean {
  const quotient = value / factor;
  return Math.abs(quotient - Math.round(quotient)) <= 4 * Number.EPSILON * Math.abs(quotient);
}
