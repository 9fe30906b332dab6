"""Comparing with what a release gave. A later one may add keys, but must keep every value."""

import json
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose
from pytest import approx


def read_json(path):
    return json.loads(Path(path).read_bytes())


def leaves(value, prefix=""):
    """Nested values in one flat dict, with each list's length."""
    if isinstance(value, dict):
        flat, items = {}, value.items()
    elif isinstance(value, list | tuple):
        flat, items = {f"{prefix}/length": len(value)}, enumerate(value)
    else:
        return {prefix: value}
    for key, item in items:
        flat |= leaves(item, f"{prefix}/{key}")
    return flat


def assert_holds(found, expected, tolerance=1e-6):
    found, expected = leaves(found), leaves(expected)
    assert {key: found.get(key, "missing") for key in expected} == approx(expected, abs=tolerance)


def assert_graph_arrays(graph, expected, key):
    views = (None, *range(len(graph.views)))
    assert sum(name.startswith(f"{key}-view-") for name in expected) == len(views)
    for view in views:
        assert_allclose(graph.to_array(view), expected[f"{key}-view-{view}"], atol=1e-5)


def assert_outputs(outputs, key, tolerance=1e-3):
    """Parameters are mostly degrees, and so some twenty times as large as logits."""
    expected = np.load("expected/models.npz")
    for name, scale in (("logits", 1), ("class_logits", 1), ("parameters", 20)):
        assert_allclose(outputs[name], expected[f"{key}-{name}"], atol=tolerance * scale, err_msg=name)
