"""Compares llama.cpp's logits on the GPU with its logits on the CPU. Usage: urox run python llama_cases.py [CASE...]"""

import tempfile
from functools import partial
from itertools import product
from pathlib import Path

import llama_model
from harness import SIMULATED, Array, Case, expect_close, main, np
from llama_model import llama

LAYERS, WIDTH = (1, 256) if SIMULATED else (3, 1024)
# Past eight tokens llama.cpp changes from its own kernels to oneMKL's matrix products.
PROMPT = 9 if SIMULATED else 1100
GENERATED = 1 if SIMULATED else 8
# The two devices round the activations of a quantized model to eight bits in different ways.
QUANTIZED_TOLERANCE, F16_TOLERANCE = 6e-2, 1e-2
WEIGHTS = ("F16", "Q8_0", "Q4_0", "Q4_K_M")


class Session:
    def __init__(self, file: Path, *, on_gpu: bool, flash_attention: bool) -> None:
        model = llama.LlamaModelParams()
        model.n_gpu_layers = LAYERS + 1 if on_gpu else 0
        context = llama.LlamaContextParams()
        context.n_ctx = context.n_batch = llama_model.CONTEXT
        context.flash_attn_type = int(flash_attention)
        context.op_offload = on_gpu
        context.n_threads = context.n_threads_batch = 1
        self.model = llama.LlamaModel(str(file), model)
        self.context = llama.LlamaContext(self.model, context)

    def logits(self, positions: range) -> Array:
        """Decode these positions of one fixed text, in one batch."""
        text = np.random.default_rng(2).integers(llama_model.VOCABULARY, size=positions.stop).tolist()
        self.context.decode(llama.llama_batch_get_one(text[positions.start :], positions.start))
        return np.array(self.context.get_logits_ith(-1))


def compare(weights: str, head_size: int, *, flash_attention: bool, prompt: int = 0, remembered: int = 0) -> None:
    """Generate after a prompt, or after tokens whose keys and values the CPU has computed."""
    with tempfile.TemporaryDirectory() as folder:
        file = llama_model.write(Path(folder), llama_model.Shape(LAYERS, WIDTH, head_size), weights)
        # The CPU's flash attention sums in half precision, so its plain attention is the judge.
        cpu = Session(file, on_gpu=False, flash_attention=False)
        gpu = Session(file, on_gpu=True, flash_attention=flash_attention)
        if remembered:
            # The two kinds of attention lay out their values differently.
            writer = Session(file, on_gpu=False, flash_attention=True) if flash_attention else cpu
            for session in {cpu, writer}:
                session.logits(range(remembered))
            gpu.context.set_state_data(writer.context.get_state_data())
        start = remembered + prompt
        batches = [range(remembered, start), *(range(at, at + 1) for at in range(start, start + GENERATED))]
        got, expected = ([session.logits(batch) for batch in batches if batch] for session in (gpu, cpu))
    expect_close(got, expected, F16_TOLERANCE if weights == "F16" else QUANTIZED_TOLERANCE)
    assert not np.array_equal(got, expected), "the logits have the CPU's very bits, so the GPU did not compute them"


def cases() -> dict[str, Case]:
    models = list(product(WEIGHTS, (64, 128)))
    if SIMULATED:
        models = list(zip(WEIGHTS, (64, 128, 64, 128), strict=True))
    found: dict[str, Case] = {
        f"prompt/{weights}/head_{size}": partial(compare, weights, size, flash_attention=True, prompt=PROMPT)
        for weights, size in models
    }
    # Its kernel for this type reads words that are not aligned.
    found["generate/Q1_0"] = partial(compare, "Q1_0", 64, flash_attention=True, prompt=2)
    # Without flash attention, softmax overruns its local memory at exactly 1,024 columns.
    # Prompts are left out there: llama.cpp's own fallback from oneDNN computes them wrongly.
    for (name, flash), tokens in product([("flash", True), ("softmax", False)], (1020, 2100)):
        if not SIMULATED or tokens < 1024:
            found[f"context/{name}/{tokens}"] = partial(compare, "F16", 64, flash_attention=flash, remembered=tokens)
    return found


if __name__ == "__main__":
    llama.disable_logging()
    llama.ggml_backend_load_all()
    main(cases())
