// Generates from a checkpoint with the library:  npx tsx examples/generate.ts fixtures/tiny "Hello"
import { loadModel } from "@k3-engine/moe-runtime";

const [folder, prompt] = process.argv.slice(2);
await using model = await loadModel(folder);
const generation = model.generate(prompt, { maxTokens: 24, temperature: 0, signal: AbortSignal.timeout(600_000) });
for await (const text of generation) process.stdout.write(text);
console.log(`\n${generation.tokens.length} tokens, ${model.readStats().expertReads} experts read`);
