export { ApiError } from "./openai/errors.ts";
