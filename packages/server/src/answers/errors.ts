import { MediaError } from "@k3-engine/media";
import { MemoryError, RequestError } from "@k3-engine/moe-runtime";

export interface ErrorBody {
  readonly error: {
    readonly message: string;
    readonly type: string;
    readonly param: string | null;
    readonly code: string | null;
  };
}

/** A failure in the shape that OpenAI's clients understand. */
export class ApiError extends Error {
  override readonly name = "ApiError";

  constructor(
    readonly status: number,
    message: string,
    private readonly details: { code?: string; param?: string; cause?: unknown } = {},
  ) {
    super(message, { cause: details.cause });
  }

  get body(): ErrorBody {
    const { code = null, param = null } = this.details;
    const type =
      this.status >= 500 ? "server_error" : this.status === 429 ? "rate_limit_error" : "invalid_request_error";
    return { error: { message: this.message, type, param, code } };
  }
}

/** A status of 500 says that the machine failed and not the request, so trying again can help. */
export function toApiError(cause: unknown): ApiError {
  if (cause instanceof ApiError) return cause;
  if (cause instanceof RequestError) return new ApiError(400, cause.message, { code: cause.code, cause });
  if (cause instanceof MediaError) return new ApiError(400, cause.message, { code: "invalid_file", cause });
  if (cause instanceof MemoryError) return new ApiError(400, cause.message, { code: "insufficient_memory", cause });
  return new ApiError(500, cause instanceof Error ? cause.message : String(cause), { cause });
}
