"""Scores of crops for nouns, and the cache of embedded phrases."""

import numpy as np
import pytest
import torch
from PIL import Image
from pytest import approx
from transformers import AutoImageProcessor, PreTrainedTokenizerFast, SiglipModel

from copasg_datasets.errors import InputError
from copasg_models.inference import crop_naming
from copasg_models.inference.crop_naming import NOUNS, CropNamer
from tests.support.tiny_siglip import save_tiny_siglip

CROPS = [Image.new("RGB", (30, 20), "red"), Image.linear_gradient("L")]


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.setattr(crop_naming, "cached_assets_path", lambda *_: tmp_path)
    return save_tiny_siglip(tmp_path / "model")


def test_scores_are_the_models_own_logits(model):
    phrases = ["a photo of an anvil", "a photo of a red mug", "a photo of pliers"]
    tokens = PreTrainedTokenizerFast.from_pretrained(model)(phrases, padding="max_length", max_length=32)
    pixels = AutoImageProcessor.from_pretrained(model)([crop.convert("RGB") for crop in CROPS], return_tensors="pt")
    expected = SiglipModel.from_pretrained(model)(torch.tensor(tokens["input_ids"]), **pixels).logits_per_image
    assert CropNamer(model).scores(CROPS, ["anvil", "Red mug", "pliers"]) == approx(expected.detach().numpy(), abs=0.02)


def test_a_nouns_score_does_not_depend_on_the_others_and_counts_its_synonyms(model):
    namer = CropNamer(model)
    scores = namer.scores(CROPS)
    assert scores.shape == (2, len(NOUNS)) and "furniture" not in NOUNS
    assert namer.scores(CROPS, ["sofa"])[:, 0] == approx(scores[:, NOUNS.index("sofa")], abs=1e-5)
    assert "a photo of a couch" in namer._phrases and "a photo of a lounge" not in namer._phrases


def test_a_later_run_embeds_only_new_phrases_and_other_weights_share_none(model, tmp_path):
    first = CropNamer(model).embed_phrases(["a cup", "a pen"])
    later, counts = CropNamer(model), []
    later._model.text_model.register_forward_hook(lambda _, inputs, __: counts.append(len(inputs[0])))
    assert np.array_equal(later.embed_phrases(["a pen", "a hat", "a cup"])[[2, 0]], first) and counts == [1]
    other = CropNamer(save_tiny_siglip(tmp_path / "other", seed=1))
    assert other.embed_phrases(["a cup"])[0] != approx(first[0], abs=0.01)


def test_a_damaged_or_unwritable_cache_only_costs_time(model, tmp_path, monkeypatch):
    first = CropNamer(model).embed_phrases(["a cup"])
    (store,) = tmp_path.glob("*.safetensors")
    store.write_bytes(store.read_bytes()[:20])
    assert CropNamer(model).embed_phrases(["a cup"]) == approx(first)
    monkeypatch.setattr(crop_naming, "cached_assets_path", lambda *_: tmp_path / "missing")
    assert CropNamer(model).embed_phrases(["a cup"]) == approx(first)


def test_other_models_are_refused(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    with pytest.raises(InputError, match="no SigLIP model"):
        CropNamer(str(tmp_path))
    with pytest.raises(InputError, match="not a folder or a Hub id"):
        CropNamer(str(tmp_path / "missing"))
