"""The placement language."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from copasg_builders import Space
from copasg_datasets import InputError
from copasg_reasoning import place
from copasg_reasoning.placement_expressions import parse
from tests.support.shapes import small_room

SPACE = Space(small_room())
ON_TABLE, BY_THE_CUP, ON_RUG = (3.4, 1.9, 0.755), (3.05, 1.55, 0.755), (1.5, 1.5, 0.017)


@pytest.mark.parametrize(
    ("request_", "expected"),
    [
        ('on("table")', [True, True, False]),
        ("on(table) | on(rug)", [True, True, True]),
        (' on("Table")\n& next_to("cup", 0.1)\n', [False, True, False]),
        ("on(“table”) – next_to(‘cup’, .1)", [True, False, False]),
        ('(on("table") | on("rug")) - next_to("cup", 0.1)', [True, False, True]),
        ('on("table") & next_to("cup", 2) - next_to("cup", 0.1)', [True, False, False]),
        ('on("table") - (on("table") - next_to("cup", 0.1))', [False, True, False]),
    ],
)
def test_operators_combine_regions(request_, expected):
    assert place(SPACE, request_).contains([ON_TABLE, BY_THE_CUP, ON_RUG]).tolist() == expected


@pytest.mark.parametrize(
    ("request_", "blame"),
    [
        ('on("table") & on("rug") & next_to("cup")', 'on("rug") shares no space with on("table").'),
        (
            'on("cup") & next_to("cup") - above("table")',
            'above("table", 10) removes all of on("cup") & next_to("cup", 1).',
        ),
        ('next_to("cup") & below("floor")', 'below("floor", 10) holds nowhere in free space.'),
        ('on("cup")', None),
    ],
)
def test_an_empty_region_names_the_term_that_emptied_it(request_, blame):
    assert place(SPACE, request_).why_empty() == blame


@pytest.mark.parametrize(
    "request_",
    [
        "",
        "on the table",
        "open({path!r}, 'w')",
        "on(open({path!r}, 'w'))",
        "on(f\"{{open({path!r}, 'w')}}\")",
        "__import__('pathlib').Path({path!r}).touch()",
        'on("table") and on("rug")',
        'on("table") + on("rug")',
        'on("table").volume',
        'on("table") # & on("rug")',
        'next_to("cup", -1)',
        'next_to("cup", True)',
        'next_to("cup", 1e999)',
        'next_to("cup", 1, 2)',
        'next_to(*"cup")',
        "(" * 1000,
        "-" * 3000 + "1",
        " | ".join(['on("cup")'] * 51),
        "on('a\0')",
    ],
)
def test_anything_else_is_refused_and_never_run(request_, tmp_path):
    with pytest.raises(InputError):
        parse(request_.format(path=str(tmp_path / "made")))
    assert not list(tmp_path.iterdir())


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from([*"()&|-,\"' 1.\\", "on", "next_to", "cup", '"cup"', "on(cup)", "é"]), max_size=12))
def test_any_text_gives_a_region_or_a_message(parts):
    with suppress(InputError):
        assert parse("".join(parts))(SPACE, None, False).contains(ON_TABLE) in (True, False)
