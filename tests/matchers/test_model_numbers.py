import numpy as np
import polars as pl
import pytest
from rapidfuzz.distance import Levenshtein

from rayem.matchers.base import Pairs, Records
from rayem.matchers.classic.boosted import Boosted, BoostedSettings
from rayem.matchers.context import Context
from rayem.matchers.features.column_kinds import Column, describe
from rayem.matchers.features.model_numbers import ModelNumbers, naming_column

OFFERS = pl.DataFrame(
    {
        "title": ["Shure SH11 headset 32 ohm", "Shure headset, 32ohm", "Shure SH12 headset 64 ohm", None],
        "notes": [None, "The SH-11, as new, in its box, with a long cable and two pads", None, None],
    }
)


def features(left, right, offers=OFFERS):
    columns = [Column(name, "long") for name in offers.columns]
    pairs = Pairs(Records(offers), np.array(left), np.array(right))
    return np.column_stack(list(ModelNumbers(columns[0], columns).features(pairs)))


def test_tokens_of_any_length_and_script_are_found_as_a_plain_search_finds_them():
    rng = np.random.default_rng(0)
    words = [["".join(rng.choice(list("aж"), size)) for size in rng.choice([2, 3, 5, 9, 45], 4)] for _ in range(30)]
    words += [[own[-1], *own[:2]] for own in words]
    left, right = np.indices((len(words),) * 2).reshape(2, -1)

    def figures(own, other):
        found = [len(word) for word in set(own) if word in "".join(other)]
        missing = [len(word) for word in set(own) if word not in "".join(other)]
        return len(missing), max(missing, default=0), max(found, default=0), sum(found) / sum(found + missing)

    both = np.array(
        [[figures(words[a], words[b]), figures(words[b], words[a])] for a, b in zip(left, right, strict=True)]
    )
    of_words = features(left, right, pl.DataFrame({"title": list(map(" ".join, words))}))[:, -10:-2]
    np.testing.assert_allclose(of_words, np.hstack([both.min(axis=1), both.max(axis=1)]), 1e-6)


def test_a_near_miss_is_rapidfuzzs_similarity():
    rng = np.random.default_rng(0)
    codes = ["x1" + "".join(rng.choice(list("ab2"), size)) + "z" for size in rng.integers(1, 12, 40)]
    left, right = np.array([pair for pair in np.ndindex(40, 40) if codes[pair[0]] != codes[pair[1]]]).T
    expected = [Levenshtein.normalized_similarity(codes[a], codes[b]) for a, b in zip(left, right, strict=True)]
    np.testing.assert_allclose(features(left, right, pl.DataFrame({"title": codes}))[:, 8], expected, 1e-6)


def test_a_model_number_is_found_in_any_column_and_spelling_and_a_variant_is_a_near_miss():
    same, variant = features([0, 0], [1, 2])
    most_codes_missing, nearest_miss, quantities_that_clash = 4, 8, -1
    assert (same[most_codes_missing], same[quantities_that_clash]) == (0, 0)
    assert variant[most_codes_missing] > 0
    assert (variant[nearest_miss], variant[quantities_that_clash]) == (pytest.approx(0.75), 1)


def test_the_sides_have_no_say_and_an_empty_record_does_no_harm():
    np.testing.assert_array_equal(features([0, 1, 3, 3], [2, 2, 0, 3]), features([2, 2, 0, 3], [0, 1, 3, 3]))


def test_the_naming_column_is_the_shortest_free_text_that_records_do_not_share():
    names = [f"kettle model k{number} in steel" for number in range(50)]
    records = pl.DataFrame({"brand": ["acme", "zeta"] * 25, "about": [each * 5 for each in names], "name": names})
    assert naming_column(records, describe(records)).name == "name"


@pytest.mark.parametrize("whole_table", [False, True])
@pytest.mark.parametrize(
    ("mark", "setting", "is_sought"),
    [("k7", None, True), ("tall", None, False), ("k7", False, False), ("tall", True, True)],
)
def test_boosted_seeks_model_numbers_where_the_names_have_them_or_it_is_told_to(whole_table, mark, setting, is_sought):
    names = [f"kettle {mark}{first}{second} in steel" for first in "abcdef" for second in "abcdef"]
    records = Records(pl.DataFrame({"name": names * 2}))
    rows = np.arange(len(names))
    copies = rows + len(names)
    pairs = Pairs(records, np.tile(rows, 2), np.append(copies, np.roll(copies, 1)), np.repeat([1, 0], len(names)))
    matcher = Boosted(BoostedSettings(model_numbers=setting, trees=2))
    matcher.fit(pairs, pairs, Context(whole_table=whole_table))
    assert [column.sought for column in matcher.similarities.columns] == [is_sought]
