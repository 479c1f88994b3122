import numpy as np
import polars as pl
import pytest

from rayem.matchers.features.column_kinds import describe
from rayem.matchers.features.model_numbers import model_number_features, naming_column

OFFERS = pl.DataFrame(
    {
        "title": ["Shure SH11 headset 32 ohm", "Shure headset, 32ohm", "Shure SH12 headset 64 ohm", None],
        "notes": [None, "The SH-11, as new, in its box, with a long cable and two pads", None, None],
    }
)


def features(left, right):
    columns = model_number_features(OFFERS, np.array(left), np.array(right), "title", OFFERS.columns)
    return np.column_stack(list(columns))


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
