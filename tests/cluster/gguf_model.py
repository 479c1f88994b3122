"""A Llama-shaped model from the hub as a GGUF file, which is what llama.cpp serves."""

import json
from pathlib import Path

import gguf
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file


def write_gguf(name, target):
    config, vocabulary, about = (
        json.loads(Path(hf_hub_download(name, f"{file}.json")).read_text())
        for file in ("config", "tokenizer", "tokenizer_config")
    )
    writer, heads = gguf.GGUFWriter(target, "llama"), config["num_attention_heads"]
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    tokens = sorted(vocabulary["model"]["vocab"], key=vocabulary["model"]["vocab"].get)
    special = {each["content"] for each in vocabulary["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if each in special else gguf.TokenType.NORMAL for each in tokens])
    writer.add_token_merges(
        [each if isinstance(each, str) else " ".join(each) for each in vocabulary["model"]["merges"]]
    )
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_chat_template(about["chat_template"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for own, tensor in load_file(hf_hub_download(name, "model.safetensors")).items():
        if "q_proj" in own or "k_proj" in own:
            # llama.cpp rotates neighbouring rows of a head together, where transformers pairs its two halves.
            tensor = (
                tensor.reshape(-1, 2, config["hidden_size"] // heads // 2, tensor.shape[1])
                .transpose(1, 2)
                .flatten(0, 2)
            )
        writer.add_tensor(
            names.get_name(own, [".weight"]), (tensor.half() if tensor.ndim > 1 else tensor.float()).numpy()
        )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
