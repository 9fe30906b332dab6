"""The questions and placement requests of each split. All are model-labelled.

`SPLIT.questions.tsv` has each question's `truth` (see `truth.py`), and `SPLIT.answers.json` what that gave when the set
was checked for fairness. `SPLIT.requests.tsv` has an expression for each reasonable reading, parted by semicolons.
The wording of the split `test` is sealed: whoever writes prompts or training data does not read it.
"""

import csv
import json
from dataclasses import dataclass

from benchmarks.questions.scenes import FOLDER
from benchmarks.questions.truth import Expected, right_answers

SPLITS = ("validation", "test")
KINDS = ("questions", "requests")


@dataclass(frozen=True)
class Item:
    category: str
    scene: str
    words: str
    truth: str


def items_of(split: str, kind: str) -> list[Item]:
    """The `questions` or the `requests` of a split."""
    with open(FOLDER / f"{split}.{kind}.tsv", encoding="utf-8", newline="") as file:
        _, *rows = csv.reader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
    return [Item(*row) for row in rows]


def answers_of(split: str) -> list[list[Expected]]:
    """The right answers to each question, computed afresh. They must be the recorded ones."""
    answers, recorded = _computed(split), json.loads((FOLDER / f"{split}.answers.json").read_bytes())
    if len(answers) != len(recorded) or not all(map(_same, answers, recorded)):
        raise SystemExit(
            f"The {split} questions, their scenes or the relations have changed since the answers were recorded.\n"
            "Record them again with --record, and check that each question whose answer differs is still fair."
        )
    return answers


def record(split: str) -> None:
    lines = ",\n".join(json.dumps(answers) for answers in _computed(split))
    (FOLDER / f"{split}.answers.json").write_text(f"[\n{lines}\n]\n")


def _computed(split: str) -> list[list[Expected]]:
    return [right_answers(item.scene, item.truth) for item in items_of(split, "questions")]


def _same(answers: list[Expected], recorded: list[Expected]) -> bool:
    """Lengths may differ by the millimetre to which distances are measured."""
    if "number" in answers[0] and "number" in recorded[0]:
        return abs(answers[0]["number"] - recorded[0]["number"]) * answers[0]["unit"] < 0.002
    return answers == recorded
