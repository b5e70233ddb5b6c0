"""Writes a Llama model with random weights, and has llama.cpp quantize it. Usage: llama_model.py FILE.gguf"""

import string
import sys
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from harness import np

gguf: Any = import_module("gguf")
llama: Any = import_module("cyllama.llama.llama_cpp")

CONTEXT = 4096
SPECIAL_TOKENS = {"<unk>": "UNKNOWN", "<s>": "CONTROL", "</s>": "CONTROL", "<0x0A>": "BYTE"}
# The first two stand for a space and for <unk>. Whatever the model writes must be made of tokens again.
TOKENS = [*SPECIAL_TOKENS, *"\u2581\u2585<>/.,!", *string.ascii_letters]
VOCABULARY = len(TOKENS)


@dataclass(frozen=True)
class Shape:
    layers: int
    # A multiple of 256, the block of Q4_K.
    width: int
    head_size: int


def matrices(shape: Shape) -> dict[str, tuple[int, int]]:
    """Rows and columns by name. Two query heads share each key and value head."""
    full, shared = (shape.width, shape.width), (shape.width // 2, shape.width)
    layer = {"attn_q": full, "attn_k": shared, "attn_v": shared, "attn_output": full}
    layer |= {"ffn_gate": full, "ffn_up": full, "ffn_down": full}
    layers = {f"blk.{index}.{name}": size for index in range(shape.layers) for name, size in layer.items()}
    return layers | dict.fromkeys(["token_embd", "output"], (VOCABULARY, shape.width))


def write_f16(path: Path, shape: Shape) -> None:
    writer = gguf.GGUFWriter(path, "llama")
    heads = shape.width // shape.head_size
    writer.add_block_count(shape.layers)
    writer.add_embedding_length(shape.width)
    writer.add_feed_forward_length(shape.width)
    writer.add_head_count(heads)
    writer.add_head_count_kv(heads // 2)
    writer.add_rope_dimension_count(shape.head_size)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_context_length(CONTEXT)
    writer.add_vocab_size(VOCABULARY)
    writer.add_tokenizer_model("llama")
    writer.add_token_list(TOKENS)
    writer.add_token_types([gguf.TokenType[SPECIAL_TOKENS.get(token, "NORMAL")] for token in TOKENS])

    random = np.random.default_rng(1)
    for name, size in matrices(shape).items():
        # Embeddings come out small at this scale, so the logits depend on attention, and show a fault in it.
        writer.add_tensor(f"{name}.weight", random.normal(0, shape.width**-0.5, size).astype(np.float16))
    norms = [f"blk.{index}.{name}" for index in range(shape.layers) for name in ("attn_norm", "ffn_norm")]
    for name in [*norms, "output_norm"]:
        writer.add_tensor(f"{name}.weight", random.uniform(0.8, 1.2, shape.width).astype(np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write(folder: Path, shape: Shape, weights: str) -> Path:
    """Make a model in `folder`. `weights` is a file type of llama.cpp's, such as Q4_K_M."""
    original, quantized = folder / "original.gguf", folder / "model.gguf"
    write_f16(original, shape)
    parameters = llama.LlamaModelQuantizeParams()
    parameters.ftype = gguf.LlamaFileType[f"MOSTLY_{weights}"].value
    llama.model_quantize(str(original), str(quantized), parameters)
    return quantized


if __name__ == "__main__":
    write_f16(Path(sys.argv[1]), Shape(layers=1, width=256, head_size=64))
