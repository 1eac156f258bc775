"""Export distilgpt2 with a key-value cache.

Usage: python benchmarks/export_decoder.py OUTPUT.onnx    (needs torch, transformers and onnx)
"""

import sys

import torch
from transformers import AutoModelForCausalLM, DynamicCache

MODEL_NAME = "distilbert/distilgpt2"
OPSET = 17


class Decoder(torch.nn.Module):
    """Takes and returns the cache as separate tensors: the key and the value of each layer in turn."""

    def __init__(self) -> None:
        super().__init__()
        self.model = AutoModelForCausalLM.from_pretrained(MODEL_NAME, attn_implementation="eager").eval()

    def forward(self, input_ids, attention_mask, position_ids, *past):
        cache = DynamicCache()
        for layer_index, (key, value) in enumerate(zip(past[::2], past[1::2])):
            cache.update(key, value, layer_index)
        total_length = attention_mask.shape[1]
        key_positions = torch.arange(total_length)
        query_positions = key_positions[past[0].shape[2] :, None]
        is_visible = (key_positions <= query_positions) & attention_mask[:, None, None, :].bool()
        bias = torch.where(is_visible, 0.0, torch.finfo(torch.float32).min)
        result = self.model(input_ids, past_key_values=cache, attention_mask=bias, position_ids=position_ids)
        return result.logits, *(tensor for layer in cache.layers for tensor in (layer.keys, layer.values))


def export_decoder(path: str) -> None:
    decoder = Decoder().eval()
    config = decoder.model.config
    suffixes = [f"{index}.{kind}" for index in range(config.n_layer) for kind in ("key", "value")]
    past_names, present_names = ([f"{prefix}.{suffix}" for suffix in suffixes] for prefix in ("past", "present"))
    token_axes = {0: "batch_size", 1: "sequence_length"}
    axes = {
        **dict.fromkeys(["input_ids", "position_ids", "logits"], token_axes),
        "attention_mask": {0: "batch_size", 1: "past_sequence_length + sequence_length"},
        **{name: {0: "batch_size", 2: "past_sequence_length"} for name in past_names},
        **{name: {0: "batch_size", 2: "past_sequence_length + sequence_length"} for name in present_names},
    }
    tokens, mask = torch.ones(2, 3, dtype=torch.int64), torch.ones(2, 8, dtype=torch.int64)
    past = [torch.randn(2, config.n_head, 5, config.n_embd // config.n_head) for _ in past_names]
    torch.onnx.export(
        decoder,
        (tokens, mask, tokens + 4, *past),
        path,
        input_names=["input_ids", "attention_mask", "position_ids", *past_names],
        output_names=["logits", *present_names],
        dynamic_axes=axes,
        opset_version=OPSET,
        dynamo=False,
    )


if __name__ == "__main__":
    export_decoder(sys.argv[1])
