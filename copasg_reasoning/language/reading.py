"""From what a user typed to its form: the model proposes, and the scene helps to choose."""

import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from copasg_reasoning.language import lexicon
from copasg_reasoning.language.forms import REFUSAL, Form, grammar, nouns_of, parse
from copasg_reasoning.language.names import Named, Names
from copasg_reasoning.language.prompts import code_in, conversation
from copasg_reasoning.language.quantities import read_quantity
from copasg_reasoning.language.server import server_at
from copasg_reasoning.language.text import Task, spans

if TYPE_CHECKING:
    from copasg_reasoning.language.local import LocalModel

# What a form loses, in log-probability, for each sign that it has misread the text.
UNKNOWN_NOUN, ABSENT_NOUN, LOOSE_NOUN, UNSAID_NOUN, SKIPPED_OBJECT, SKIPPED_QUANTITY = 3.0, 0.5, 1.0, 3.0, 2.0, 3.0


def writes_freely(llm: str | None, plain: bool) -> bool:
    """Whether the model writes Cypher and expressions itself. A server's decoding is not ours to constrain."""
    return plain or server_at(llm) is not None


def free_reply(task: Task, text: str, objects: Sequence[Named], llm: str | None) -> str | None:
    """A query or an expression, as untrusted as any text; None if the model declines."""
    model = server_at(llm) or _local_model(llm, plain=True)
    return code_in(model.chat(conversation(task, text, objects)))


def read(task: Task, text: str, objects: Sequence[Named], llm: str | None) -> tuple[Form, Names]:
    """The text's form, and what its nouns mean among the objects."""
    model = _local_model(llm, plain=False)
    names = Names(objects, model.is_word)
    text = names.mask(text)
    proposals = model.forms(task, text, grammar(task, text, names.spellings(), model.end))
    return parse(task, choose(task, text, proposals, names)), names


def choose(task: Task, text: str, proposals: Sequence[tuple[float, str]], names: Names) -> str:
    """Of forms and their log-probabilities, the one that best accounts for the objects and quantities in the text."""
    runs = spans(text)
    mentions = [
        set(found) for run in _longest(runs, lambda run: _mentioned(run, names)) if (found := _mentioned(run, names))
    ]
    quantities = _longest(runs, lambda run: read_quantity(run) and not re.fullmatch(r"(a|an|one|\d) in", run))

    def worth(proposal: tuple[float, str]) -> float:
        score, form = proposal
        if form == REFUSAL:
            return score
        nouns = list(nouns_of(parse(task, form).parts))
        used = {at for noun in nouns for at in names.find(noun).positions}
        score -= sum(_doubt(noun, names) + UNSAID_NOUN * (noun not in runs) for noun in nouns)
        score -= SKIPPED_OBJECT * sum(not mention & used for mention in mentions)
        return score - SKIPPED_QUANTITY * sum(quantity not in form for quantity in quantities)

    return max(proposals, key=worth, default=(0, REFUSAL))[1]


def _local_model(llm: str | None, plain: bool) -> "LocalModel":
    from copasg_reasoning.language.local import load_model  # It imports torch, which a server does not need.

    return load_model(llm, plain)


def _doubt(noun: str, names: Names) -> float:
    if (match := names.find(noun)).positions:
        return LOOSE_NOUN * len(match.ignored)
    return ABSENT_NOUN if lexicon.kinds_of_head(lexicon.key_of(noun.rstrip("0123456789_ "))) else UNKNOWN_NOUN


def _mentioned(run: str, names: Names) -> tuple[int, ...]:
    if run.startswith("item_") and " " not in run:
        return names.find(run).positions
    return names.strictly(lexicon.key_of(run)) if run.count(" ") < 3 else ()


def _longest(runs: Sequence[str], test: Callable[[str], object]) -> list[str]:
    passed = [run for run in runs if test(run)]
    return [run for run in passed if not any(run != other and run in other for other in passed)]
