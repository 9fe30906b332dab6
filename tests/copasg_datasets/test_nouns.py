"""The vocabulary that scene labels and questions share."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from copasg_datasets import nouns
from copasg_datasets.classes import CLASSES
from copasg_datasets.nouns import (
    ACCESSORIES,
    PARTS,
    PLACES,
    THINGS,
    above,
    below,
    key_of,
    kinds_of,
    labels_of,
    words_of,
)

LABELS = labels_of(THINGS)


def kinds(noun):
    return kinds_of(key_of(noun))


def test_every_line_of_the_file_is_read():
    lines = Path(nouns.__file__).with_suffix(".txt").read_text(encoding="utf-8").splitlines()
    entries = [line for line in lines if line and not re.match(r"#|\[", line)]
    assert len(entries) == len(THINGS + PARTS + ACCESSORIES + PLACES)


def test_each_class_is_its_own_label():
    assert [LABELS[name] for name in CLASSES] == list(CLASSES)


def test_no_word_gives_two_labels():
    assert len(LABELS) == sum(len(kind.labels) for kind in THINGS)


@pytest.mark.parametrize(
    ("noun", "label", "in_questions"),
    [
        ("couch", "sofa", True),
        ("tv stand", "shelf", True),
        ("washing machine", "washing machine", True),
        ("divan", None, True),
        ("rug runner", "rug", False),
        ("shoe box", "shoe box", False),
    ],
)
def test_marks_say_where_a_word_counts(noun, label, in_questions):
    assert LABELS.get(noun.replace(" ", "")) == label
    assert (noun in words_of(THINGS)) == in_questions


def test_kinds_nest_but_not_into_a_broad_one():
    assert kinds("armchair") <= below(kinds("furniture"))
    wider = frozenset().union(*above(kinds("bar stool")))
    assert kinds("stool") | kinds("chair") <= wider and not kinds("seating") & wider


@pytest.mark.parametrize(
    ("one", "several"), [("knife", "Knives"), ("book shelf", "BookShelves"), ("cookie", "cookies"), ("box", "boxes")]
)
def test_a_plural_has_the_key_of_its_singular(one, several):
    assert key_of(one) == key_of(several)


def test_the_vocabulary_imports_no_large_library():
    script = "import sys, copasg_datasets.nouns; print(*{'torch', 'numpy', 'datasets'} & set(sys.modules), end='')"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout == b""
