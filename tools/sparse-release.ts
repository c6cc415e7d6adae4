// Writes a release's tensors as holes, from its config.json and a list of their names, types and shapes.
//   tsx tools/sparse-release.ts FOLDER_WITH_CONFIG_AND_TENSORS_TXT NEW_FOLDER
import { cpSync, existsSync, mkdirSync, readFileSync, truncateSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { bytesIn, headerOf } from "../packages/diagnostics/src/synthetic/checkpoint.ts";
import type { SyntheticTensor } from "../packages/diagnostics/src/synthetic/values.ts";
import { fixture } from "./fixtures.ts";

/** gpt-oss-120b has no such list beside its config. */
const GPT_OSS = `# Once
model.embed_tokens.weight BF16 [201088, 2880]
model.norm.weight BF16 [2880]
lm_head.weight BF16 [201088, 2880]
# L = 0-35
model.layers.L.input_layernorm.weight BF16 [2880]
model.layers.L.post_attention_layernorm.weight BF16 [2880]
model.layers.L.self_attn.q_proj.weight BF16 [4096, 2880]
model.layers.L.self_attn.q_proj.bias BF16 [4096]
model.layers.L.self_attn.k_proj.weight BF16 [512, 2880]
model.layers.L.self_attn.k_proj.bias BF16 [512]
model.layers.L.self_attn.v_proj.weight BF16 [512, 2880]
model.layers.L.self_attn.v_proj.bias BF16 [512]
model.layers.L.self_attn.o_proj.weight BF16 [2880, 4096]
model.layers.L.self_attn.o_proj.bias BF16 [2880]
model.layers.L.self_attn.sinks BF16 [64]
model.layers.L.mlp.router.weight BF16 [128, 2880]
model.layers.L.mlp.router.bias BF16 [128]
model.layers.L.mlp.experts.gate_up_proj_blocks U8 [128, 5760, 90, 16]
model.layers.L.mlp.experts.gate_up_proj_scales U8 [128, 5760, 90]
model.layers.L.mlp.experts.gate_up_proj_bias BF16 [128, 5760]
model.layers.L.mlp.experts.down_proj_blocks U8 [128, 2880, 90, 16]
model.layers.L.mlp.experts.down_proj_scales U8 [128, 2880, 90]
model.layers.L.mlp.experts.down_proj_bias BF16 [128, 2880]`;

/** A shard for each layer, and one for the rest. In a name, L stands for each layer of its heading, and E for each expert. */
export function shardsOf(source: string, experts: number): Map<string, SyntheticTensor[]> {
  const path = join(source, "tensors.txt");
  const list = basename(source) === "gpt-oss" ? GPT_OSS : readFileSync(path, "utf8");
  const shards = new Map<string, SyntheticTensor[]>();
  let layers = ["rest"];
  for (const line of list.split("\n")) {
    const ranges = /^# L = (.*)/.exec(line)?.[1].split(",");
    layers =
      ranges?.flatMap((range) => {
        const [first, last = first] = range.split("-").map(Number);
        return Array.from({ length: last - first + 1 }, (_, i) => `${first + i}`);
      }) ?? layers;
    const [, name, dtype, shapeText] = /^([^#\s]+)\s+(\S+)\s+(\[.*\])/.exec(line) ?? [];
    for (const layer of name ? layers : []) {
      const [tensors, shape] = [shards.get(layer) ?? [], JSON.parse(shapeText)];
      for (let expert = 0; expert < (name.includes(".E.") ? experts : 1); expert++) {
        tensors.push({
          name: name.replace(".L.", `.${layer}.`).replace(".E.", `.${expert}.`),
          dtype,
          shape,
        } as SyntheticTensor);
      }
      shards.set(layer, tensors);
    }
  }
  return shards;
}

/** With `layers`, the model ends after so many. */
export function writeSparseRelease(source: string, folder: string, layers?: number): void {
  const config = JSON.parse(readFileSync(join(source, "config.json"), "utf8"));
  const text = config.text_config ?? config;
  if (layers) text.num_hidden_layers = layers;
  mkdirSync(folder, { recursive: true });
  if (text.engram_layer_ids) {
    // The tables need a tokenizer, and the fixture's has fewer classes of tokens.
    const toy = fixture("giants/deepseek-v4.1-flash");
    for (const file of ["tokenizer.json", "tokenizer_config.json"]) cpSync(join(toy, file), join(folder, file));
    const { text_config: small } = JSON.parse(readFileSync(join(toy, "config.json"), "utf8"));
    text.engram_compressed_vocab_size = small.engram_compressed_vocab_size;
  }
  writeFileSync(join(folder, "config.json"), JSON.stringify(config));

  const listed: string[] = [];
  for (const [shard, tensors] of shardsOf(source, text.n_routed_experts ?? text.num_experts)) {
    if (layers && Number(shard) >= layers) continue;
    // As safetensors writes them: by type, then by name.
    tensors.sort((a, b) => (`${a.dtype} ${a.name}` < `${b.dtype} ${b.name}` ? -1 : 1));
    const file = `model-${shard}.safetensors`;
    for (const { name } of tensors) listed.push(`"${name}":"${file}"`);
    const header = headerOf(tensors);
    writeFileSync(join(folder, file), header);
    truncateSync(join(folder, file), header.length + bytesIn(tensors));
  }
  writeFileSync(join(folder, "model.safetensors.index.json"), `{"weight_map":{${listed}}}`);
}

if (process.argv[1]?.endsWith("sparse-release.ts")) {
  const [source, folder] = process.argv.slice(2);
  if (!folder || existsSync(folder)) throw new Error("Expected the folder of a release's config, and a new folder.");
  writeSparseRelease(source, folder);
}
