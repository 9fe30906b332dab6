"""Language models that run in this process, through `transformers`."""

import copy
import json
import threading
from collections.abc import Iterator
from functools import cached_property, lru_cache
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

import llguidance.hf
import torch
from llguidance import LLMatcher
from peft import PeftModel
from safetensors import SafetensorError
from transformers import AutoModelForCausalLM, AutoTokenizer

from copasg_datasets.devices import best_device, fast_dtype
from copasg_datasets.errors import InputError
from copasg_datasets.files import read_json
from copasg_reasoning.language.prompts import cue, examples_of_forms
from copasg_reasoning.language.text import Task, prompt

BASE, REVISION = "HuggingFaceTB/SmolLM2-360M-Instruct", "a10cc1512eabd3dde888204e902eca88bddb4951"
RELEASED = "copasg-language"
FORMAT = "copasg-adapter/1"
WEIGHTS = "adapter_model.safetensors"

BEAMS, MARGIN = 4, 6.0
"""Forms are followed side by side while their log-probability is within the margin of the best one's."""

MAX_FORM_TOKENS, MAX_FREE_TOKENS = 72, 96


class _Beam(NamedTuple):
    score: float
    tokens: tuple[int, ...]
    matcher: LLMatcher


class LocalModel:
    """A causal language model. With an `adapter` it has learnt to write forms; without, it is shown examples."""

    def __init__(self, name: str, adapter: Path | None = None) -> None:
        self.device, self.adapted = best_device(), adapter is not None
        self.tokenizer, self.network = load_pretrained(name)
        if adapter:
            # Merged into the weights, the adapter costs no time.
            self.network = PeftModel.from_pretrained(self.network, adapter, low_cpu_mem_usage=True).merge_and_unload()
        self.end = "" if adapter else "\n"
        self._examples: dict[Task, Any] = {}
        self._turn = threading.Lock()

    def is_word(self, word: str) -> bool:
        return len(self._encode(f" {word}")) == 1

    @torch.inference_mode()
    def forms(self, task: Task, text: str, grammar: str) -> list[tuple[float, str]]:
        """The likeliest texts that the grammar allows, with their log-probabilities, by beam search."""
        with self._turn:
            matcher = LLMatcher(self._vocabulary, grammar, log_level=0)
            if matcher.is_error():
                raise InputError(f"Cannot make a grammar for this scene: {matcher.get_error().splitlines()[0]}")
            beams = [_Beam(0.0, (), matcher)]
            done: list[tuple[float, str]] = []
            tokens = [self._encode(prompt(task, text) if self.adapted else cue(task, text))]
            cache = None if self.adapted else self._read_examples(task)
            for _ in range(MAX_FORM_TOKENS):
                output = self.network(self._tensor(tokens), cache=cache, use_cache=True, logits_to_keep=1)
                rows, alive = [], []
                for row, beam in self._extend(beams, output.logits[:, -1], max(done, default=(-torch.inf, ""))[0]):
                    if beam.matcher.is_stopped():
                        written = [token for token in beam.tokens if token != self._vocabulary.eos_token]
                        done.append((beam.score, self._vocabulary.decode_str(written).strip()))
                    else:
                        rows.append(row)
                        alive.append(beam)
                if not alive:
                    break
                beams, tokens, cache = alive, [[beam.tokens[-1]] for beam in alive], output.cache
                cache.reorder_cache(self._tensor(rows))
            return sorted(done, reverse=True)

    @torch.inference_mode()
    def chat(self, messages: list[dict[str, str]]) -> str | None:
        """A free reply, or None if it was cut off."""
        inputs = self.tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
        with self._turn:
            tokens = self.network.generate(**inputs.to(self.device), max_new_tokens=MAX_FREE_TOKENS, do_sample=False)
        reply = tokens[0, inputs["input_ids"].shape[1] :]
        return self.tokenizer.decode(reply, skip_special_tokens=True) if len(reply) < MAX_FREE_TOKENS else None

    def _extend(self, beams: list[_Beam], logits: torch.Tensor, best_done: float) -> Iterator[tuple[int, _Beam]]:
        """The best continuations by one token, each with the row of the beam that it continues."""
        masks = [torch.frombuffer(bytearray(beam.matcher.compute_logit_bias()), dtype=torch.uint8) for beam in beams]
        forbidden = torch.stack(masks)[:, : logits.shape[1]] == 0
        scores = logits.float().cpu().log_softmax(-1).masked_fill(forbidden, -torch.inf)
        best = (scores + torch.tensor([[beam.score] for beam in beams])).flatten().topk(BEAMS)
        for score, index in zip(best.values.tolist(), best.indices.tolist()):
            row, token = divmod(index, scores.shape[1])
            matcher = beams[row].matcher.deep_copy()
            if score > max(best_done, best.values[0].item()) - MARGIN and matcher.consume_token(token):
                yield row, _Beam(score, (*beams[row].tokens, token), matcher)

    def _read_examples(self, task: Task) -> Any:
        if task not in self._examples:
            tokens = self._tensor([self.tokenizer.encode(examples_of_forms(task))])
            self._examples[task] = self.network(tokens, use_cache=True, logits_to_keep=1).cache
        return copy.deepcopy(self._examples[task])

    @cached_property
    def _vocabulary(self) -> llguidance.LLTokenizer:
        size = max(len(self.tokenizer), self.network.get_output_embeddings().out_features)
        return llguidance.hf.from_tokenizer(self.tokenizer, size, slices=[])

    def _encode(self, text: str) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True)

    def _tensor(self, values: list) -> torch.Tensor:
        return torch.tensor(values, device=self.device)


@lru_cache(maxsize=1)
def load_model(name: str | None, plain: bool = False) -> LocalModel:
    """The released model, a folder with an adapter, or any model of `transformers`. If `plain`, no adapter is added."""
    folder = Path(name or str(resources.files("copasg_model_cards") / RELEASED))
    if name and not (folder / "copasg.json").is_file():
        return LocalModel(name)
    if (found := read_json(folder / "copasg.json").get("format")) != FORMAT:
        raise InputError(f"This version of copasg reads adapters of the format {FORMAT!r}, not {json.dumps(found)}.")
    # PEFT would look on the Hub for weights that a folder lacks.
    if not plain and not (folder / WEIGHTS).is_file():
        raise InputError(f"The adapter {folder} has no {WEIGHTS}.")
    return LocalModel(read_json(folder / "adapter_config.json")["base_model_name_or_path"], None if plain else folder)


def load_pretrained(name: str, **options: Any) -> tuple[Any, Any]:
    """A tokenizer and its model, on the best device. No code of the model's is run."""
    source = {"revision": REVISION if name == BASE else None, "trust_remote_code": False}
    try:
        network = AutoModelForCausalLM.from_pretrained(name, dtype=fast_dtype(best_device()), **source, **options)
        return AutoTokenizer.from_pretrained(name, **source), network.to(best_device())
    except (OSError, ValueError, SafetensorError) as error:
        raise InputError(f"Cannot load the language model {name}: {str(error).splitlines()[0]}") from error
