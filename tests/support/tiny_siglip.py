"""A tiny random SigLIP, saved as the Hub has the real one."""

import torch
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast, SiglipConfig, SiglipImageProcessorPil, SiglipModel


def save_tiny_siglip(folder, seed=0):
    torch.manual_seed(seed)
    tower = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    signs = {sign: at for at, sign in enumerate(["</s>", *"abcdefghijklmnopqrstuvwxyz3"])}
    text = {**tower, "vocab_size": len(signs), "max_position_embeddings": 32, "bos_token_id": 0, "eos_token_id": 0}
    config = SiglipConfig(text_config=text, vision_config={**tower, "image_size": 16, "patch_size": 8})
    SiglipModel(config).save_pretrained(folder)
    SiglipImageProcessorPil(size={"height": 16, "width": 16}).save_pretrained(folder)
    tokenizer = Tokenizer(models.BPE(signs, []))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="</s>").save_pretrained(folder)
    return str(folder)
