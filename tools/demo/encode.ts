// Encodes a JSON list of texts and chat requests with the engine's own tokenizer, so that training sees the same ids.
import { json } from "node:stream/consumers";
import { type ChatRequest, loadTokenizer } from "../../packages/tokenizer/src/index.ts";

using tokenizer = await loadTokenizer(process.argv[2]);
const items = (await json(process.stdin)) as (string | ChatRequest)[];
const ids = items.map((item) => (typeof item === "string" ? tokenizer.encode(item) : tokenizer.encodeChat(item)));
console.log(JSON.stringify(ids));
