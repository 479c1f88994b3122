"""A share has drifted if it differs surely, and by much."""

import pytest
from scipy.stats import fisher_exact

from rayem.resolution.drift import _Share, find_drift
from rayem.resolution.profile import ALL, STEPS


def changes(before, now, trait="blank", independent=1.0):
    def parts(counts):
        if trait == "blank":
            return {ALL: {"independent": independent, "columns": {"name": {trait: counts}}, "clusters": {}}}
        return {ALL: {"independent": independent, "columns": {}, "clusters": {trait: counts}}}

    return [each.change for each in find_drift(parts(before), parts(now), "the table", with_clusters=True)]


@pytest.mark.parametrize("table", [[[3, 97], [9, 21]], [[400, 600], [5, 45]], [[0, 50], [4, 6]]])
def test_the_chance_is_twice_the_smaller_tail_of_fishers_exact_test(table):
    sizes = tuple(map(sum, table))
    share = _Share("blank", "yes", table[0][0] / sizes[0], table[1][0] / sizes[1], sizes)
    assert share.chance == pytest.approx(2 * min(fisher_exact(table, side).pvalue for side in ("less", "greater")))


def test_a_small_effect_is_no_drift_however_sure_and_nor_is_a_large_one_in_few_records():
    tested = {"yes": 4000, "no": 16000}
    assert changes(tested, {"yes": 6000, "no": 14000}) == []
    assert changes(tested, {"yes": 3, "no": 2}) == []
    assert changes(tested, {"yes": 30, "no": 20}) == ["blanks"]
    assert changes(tested, {"yes": 30, "no": 20}, independent=0.1) == []


def test_clusters_may_grow_with_their_table_but_not_explode_or_fall_apart():
    tested = {"16": 1000}
    assert changes(tested, {str(16 + STEPS): 1000}, "size") == []
    assert changes(tested, {"16": 800, "40": 200}, "size") == ["sizes"]
    assert changes(tested, {"4": 500, "16": 500}, "size") == ["sizes"]


def test_other_scores_are_drift():
    assert changes({"9": 900, "0": 100}, {"9": 500, "4": 400, "0": 100}, "score") == ["scores"]
