// A batch as OpenAI's clients ask for it and see it.
import { StoredFile } from "@k3-engine/expert-store/internal";
import { z } from "zod";
import { anyObject, fields, oneOf, readFields, text, whole } from "../answers/fields.ts";
import { ENDPOINTS } from "../endpoints.ts";
import { EXPIRY_SECONDS, FILE_PREFIX } from "./files.ts";
import { newId, nowSeconds } from "./records.ts";

export const BATCH_PREFIX = "batch_";

const STATUSES = ["validating", "in_progress", "cancelling", "completed", "failed", "cancelled"] as const;
export type Status = (typeof STATUSES)[number];

/** Its other fields are shown as they are. */
export interface BatchRecord extends Record<string, unknown> {
  readonly id: string;
  readonly purpose?: undefined;
  readonly input_file_id: string;
  status: Status;
  /** Not shown. The ids are chosen ahead, so that the files are written only once however often a kill interrupts it. */
  readonly results: { readonly outputId: string; readonly errorId: string; readonly expirySeconds?: number };
}

const fileId = z.string().regex(/^file-[0-9a-f]{24}$/);
export const batchFile: StoredFile<BatchRecord> = new StoredFile(
  "batch.json",
  z.looseObject({
    id: z.string(),
    input_file_id: fileId,
    status: z.enum(STATUSES),
    results: z.object({ outputId: fileId, errorId: fileId, expirySeconds: z.int().optional() }),
  }),
  "Its folder has the results so far. Delete it, and create the batch again.",
);

const isLabel = ([key, value]: [string, unknown]): boolean =>
  key.length <= 64 && typeof value === "string" && value.length <= 512;

const request = fields({
  input_file_id: text,
  endpoint: oneOf(...ENDPOINTS),
  completion_window: oneOf("24h"),
  metadata: anyObject
    .refine(
      (labels) => Object.keys(labels).length <= 16 && Object.entries(labels).every(isLabel),
      "at most 16 strings of up to 512 characters, with names of up to 64",
    )
    .optional(),
  output_expires_after: fields({ anchor: oneOf("created_at"), seconds: whole(...EXPIRY_SECONDS) }).optional(),
});

export function newBatch(body: unknown, model: string): BatchRecord {
  const { output_expires_after: expiry, metadata = null, ...same } = readFields(request, body);
  return {
    ...{ id: newId(BATCH_PREFIX), object: "batch", ...same, metadata, model, created_at: nowSeconds() },
    ...{ output_file_id: null, error_file_id: null, errors: null },
    status: "validating",
    request_counts: { total: 0, completed: 0, failed: 0 },
    results: { outputId: newId(FILE_PREFIX), errorId: newId(FILE_PREFIX), expirySeconds: expiry?.seconds },
  };
}

export const showBatch = ({ results: _, ...shown }: BatchRecord): object => shown;

export const isOpen = ({ status }: BatchRecord): boolean => STATUSES.indexOf(status) < STATUSES.indexOf("completed");

export const errorsOf = (code: string, message: string): object => ({ object: "list", data: [{ code, message }] });
