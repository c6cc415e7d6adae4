import { createRequire } from "node:module";
import OpenAI6 from "openai";

/** Version 7 asks for Node 22, so it cannot be a dependency here. OPENAI_NODE names a folder that has it. */
export const latest = process.env.OPENAI_NODE;
export const OpenAI: typeof OpenAI6 = latest ? createRequire(import.meta.url)(latest).OpenAI : OpenAI6;
