"""Usage: convert.py CHECKPOINT OUT.gguf, with llama.cpp's source and its gguf-py on PYTHONPATH.

Runs llama.cpp's own K3 converter on a synthetic checkpoint: MXFP4 experts, bit for bit, and a Q8_0 trunk.
"""

import json
import sys
from pathlib import Path

import gguf
import torch
from conversion.kimi_k3 import KimiK3Model


class SyntheticK3(KimiK3Model):
    model_arch = gguf.MODEL_ARCH.KIMI_K3

    def set_vocab(self) -> None:
        # The benchmark passes token ids, and the converter knows only the release's tokenizer.
        self._set_vocab_none()


def main(checkpoint: Path, out: Path) -> None:
    config = json.loads((checkpoint / "config.json").read_text())
    # The release's config says these things, and a synthetic one does not.
    config["architectures"] = ["KimiK3ForConditionalGeneration"]
    config["quantization_config"] = {"quant_method": "compressed-tensors", "format": "mxfp4-pack-quantized"}
    config["text_config"]["num_key_value_heads"] = config["text_config"]["num_attention_heads"]
    with torch.inference_mode():
        SyntheticK3(checkpoint, gguf.LlamaFileType.MOSTLY_Q8_0, out, hparams=config).write()


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
