"""Labels from the names that objects have in files."""

import re

from copasg_datasets.classes import LABEL_OF_FACTORY

_FACTORY = re.compile(r"([A-Z][A-Za-z]*?)Factory(?![a-z])")


def factory_of(name: str) -> str | None:
    """`Sofa` for Infinigen's `SofaFactory(1).spawn_asset(2)`, however an exporter has changed the punctuation."""
    match = _FACTORY.search(name)
    return match[1] if match else None


def label_of(name: str) -> str:
    factory = factory_of(name)
    if factory in LABEL_OF_FACTORY:
        return LABEL_OF_FACTORY[factory]
    word = name.rpartition(".")[2].lower()
    return {"exterior": "wall", "skirtingboard_support": "wall"}.get(word, word)
