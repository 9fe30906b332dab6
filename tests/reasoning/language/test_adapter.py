"""Training an adapter, on a tiny random model."""

import json
import shutil

import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM

from copasg_datasets import InputError
from copasg_reasoning.language import train
from copasg_reasoning.language.local_model import BASE, REVISION, LocalModel, load_model, load_pretrained


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("adapter")
    tokenizer = AutoTokenizer.from_pretrained(BASE, revision=REVISION)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    torch.manual_seed(0)
    LlamaForCausalLM(LlamaConfig(vocab_size=len(tokenizer), **sizes)).save_pretrained(folder / "base")
    tokenizer.save_pretrained(folder / "base")
    train.train(folder / "whole", 4, str(folder / "base"))
    return folder


def test_a_resumed_run_ends_where_an_unbroken_one_does(trained, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(train, "SAVE_EVERY", 2)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(train, "_export", interrupt)
        train.train(trained / "broken", 4, str(trained / "base"))
    train.train(trained / "broken", 4, str(trained / "base"))
    whole, broken = (load_file(trained / name / "adapter_model.safetensors") for name in ("whole", "broken"))
    assert all(torch.equal(whole[key], broken[key]) and whole[key].any() for key in whole)


def test_merging_adds_the_scaled_product_of_the_adapter_to_each_weight(trained, monkeypatch, tmp_path):
    monkeypatch.setattr("copasg_reasoning.language.local_model.fast_dtype", lambda _: torch.float32)
    adapter = shutil.copytree(trained / "whole", tmp_path / "scaled")
    config = json.loads((adapter / "adapter_config.json").read_text())
    (adapter / "adapter_config.json").write_text(json.dumps(config | {"lora_alpha": 3 * config["r"]}))
    base = str(trained / "base")
    ours, before = LocalModel(base, adapter).network.state_dict(), load_pretrained(base)[1].state_dict()
    theirs, weights = dict(before), load_file(adapter / "adapter_model.safetensors")
    for key in (key for key in weights if "lora_A" in key):
        name = key.removeprefix("base_model.model.").replace("lora_A.", "")
        product = weights[key.replace("lora_A", "lora_B")].float() @ weights[key].float()
        theirs[name] = before[name] + 3 * product.to(before[name])
    change = sum((theirs[key] - before[key]).float().norm() for key in ours)
    assert sum((theirs[key] - ours[key]).float().norm() for key in ours) < change / 100


def test_an_adapter_of_a_later_format_is_refused(tmp_path):
    (tmp_path / "copasg.json").write_text(json.dumps({"format": "copasg-adapter/99"}))
    with pytest.raises(InputError, match="copasg-adapter/99"):
        load_model(str(tmp_path))


def test_missing_weights_are_not_looked_for_elsewhere(trained, tmp_path):
    adapter = shutil.copytree(trained / "whole", tmp_path / "bare", ignore=shutil.ignore_patterns("*.safetensors"))
    with pytest.raises(InputError, match="has no adapter_model"):
        load_model(str(adapter))
