import { readText } from "./text-input.ts";

/** OpenAI's limit on a schema's names and values is 120,000 characters. */
const MAX_SCHEMA_LENGTH = 4_000_000;

export async function readSchema(path: string): Promise<object> {
  const text = await readText(path, MAX_SCHEMA_LENGTH);
  let found = "another value";
  try {
    const schema = JSON.parse(text);
    if (typeof schema === "object" && schema !== null && !Array.isArray(schema)) return schema;
  } catch (error) {
    found = `a fault (${(error as Error).message.replace(/\p{Cc}/gu, " ")})`;
  }
  throw new Error(
    `Expected a JSON object in ${path}, found ${found}. Use straight double quotes, and no comment or last comma.`,
  );
}
