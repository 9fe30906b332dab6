from itertools import combinations

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from copasg_datasets import PREDICATES, to_labels
from copasg_datasets.drawing.callouts import Layout
from copasg_datasets.drawing.selection import Selection, select


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.integers(8, 60))
def test_arrows_are_true_and_captions_do_not_overlap(count):
    rng = np.random.default_rng(count)
    anchors, parameters = rng.uniform(0, 900, (count, 2)), rng.uniform(0, 60, (count, count, 13))
    parameters[..., 11:] = np.nan
    parameters[np.diag_indices(count)] = np.nan
    layout = Layout((900, 900), anchors, ["thing"] * count, lambda text: (9 * len(text), 22))

    layout.add_relations(select(parameters, Selection()), np.ones(count), 10)

    assert 3 <= len(layout.arrows) <= 10
    for arrow in layout.arrows:
        subject, object_ = (int(np.linalg.norm(anchors - end, axis=1).argmin()) for end in arrow.curve[[0, -1]])
        assert to_labels(parameters)[subject, object_, PREDICATES.index(arrow.caption.text.split()[0])] == 1
        assert {subject, object_} <= layout.names.keys()
    boxes = [caption.box for caption in (*layout.names.values(), *(arrow.caption for arrow in layout.arrows))]
    assert not any((a[:2] < b[2:]).all() and (b[:2] < a[2:]).all() for a, b in combinations(boxes, 2))
