from benchmarks.questions.overlap import clashes, taught


def test_no_prompt_or_training_text_has_the_wording_of_an_item():
    shared = clashes(taught())
    assert not shared


def test_other_nouns_and_numbers_do_not_hide_a_clash():
    same = "Shelves at 12 cm or less from the fish tank, please list!"
    in_part = "Hey, what would a splash reach, if it carries a yard and more?"
    assert clashes([same, in_part, "So, which cup is to the left of a sofa?", "count the cups"]) == [same, in_part]
