"""Turn a SmolLM2 checkpoint into a GGUF file. conda-forge's llama.cpp ships no converter."""

import json
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401  (teaches NumPy bfloat16, the type the weights are stored in)
import numpy as np
from safetensors import safe_open

FILES = ("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json")


def convert(checkpoint: Path, target: Path) -> None:
    """Write the model in the folder `checkpoint`, which holds `FILES`, to `target` in float16."""
    config = json.loads((checkpoint / "config.json").read_text(encoding="utf-8"))
    writer = gguf.GGUFWriter(target, "llama")
    try:
        _add_sizes(writer, config)
        _add_tokenizer(writer, checkpoint)
        _add_weights(writer, checkpoint, config)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
    finally:
        writer.close()


def _add_sizes(writer: gguf.GGUFWriter, config: dict) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(float(config["rope_theta"]))


def _add_tokenizer(writer: gguf.GGUFWriter, checkpoint: Path) -> None:
    tokenizer = json.loads((checkpoint / "tokenizer.json").read_text(encoding="utf-8"))
    tokens = {index: token for token, index in tokenizer["model"]["vocab"].items()}
    special = {added["id"] for added in tokenizer["added_tokens"] if added["special"]}
    ids = range(len(tokens))
    writer.add_tokenizer_model("gpt2")  # llama.cpp's name for byte-level BPE
    writer.add_tokenizer_pre("smollm")  # one token per digit
    writer.add_token_list([tokens[i] for i in ids])
    writer.add_token_types([gguf.TokenType.CONTROL if i in special else gguf.TokenType.NORMAL for i in ids])
    # The merges, the IDs of the start and end tokens, and the chat template.
    gguf.SpecialVocab(checkpoint, load_merges=True).add_to_gguf(writer)


def _add_weights(writer: gguf.GGUFWriter, checkpoint: Path, config: dict) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    with safe_open(checkpoint / "model.safetensors", framework="numpy") as weights:
        for name in weights.offset_keys():
            tensor = weights.get_tensor(name)
            if name.endswith(("q_proj.weight", "k_proj.weight")):
                tensor = tensor[_rotary_order(len(tensor), head_size)]
            dtype = np.float32 if tensor.ndim == 1 else np.float16  # llama.cpp wants norms in float32
            writer.add_tensor(names[name.removesuffix(".weight")] + ".weight", tensor.astype(dtype))


def _rotary_order(rows: int, head_size: int) -> list[int]:
    """The checkpoint rotates row i of a head with row i + half; llama.cpp rotates neighbours."""
    half = head_size // 2
    return [
        head + i + offset for head in range(0, rows, head_size) for i in range(half) for offset in (0, half)
    ]
