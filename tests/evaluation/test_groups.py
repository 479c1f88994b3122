import polars as pl
import pytest

from rayem import InputError
from rayem.evaluation.fairness.groups import look_alike_notices, make_groupings, record_groups
from rayem.evaluation.options import AuditOptions, GroupBy


def groups_of(values, separator=None, **by):
    return [sorted(each) for each in record_groups(pl.Series(values), GroupBy(column="g", **by), separator).to_list()]


def test_sets_aliases_and_missing_values():
    assert groups_of(["pop, rock", "pop", None]) == [["pop, rock"], ["pop"], ["(missing)"]]
    assert groups_of(["pop, rock,pop", " , ", "NA"], ",") == [["pop", "rock"], ["(missing)"], ["NA"]]
    assert groups_of([["pop", "rock"], [], None]) == [["pop", "rock"], ["(missing)"], ["(missing)"]]
    assert groups_of(["vldb j.", "vldb", "icde"], aliases={"vldb": ["vldb j."]}) == [["vldb"], ["vldb"], ["icde"]]
    assert groups_of([2001.0, None]) == [["2001"], ["(missing)"]]


def test_keywords_are_whole_words_and_plain_text():
    titles = ["Canon EOS", "ON Cloud by NIKE", "耐克跑鞋", "C++ (2nd)", "cxx", None]
    found = groups_of(titles, keywords=["on", "nike", "c++"], aliases={"nike": ["耐克"]})
    assert found == [["(other)"], ["nike", "on"], ["nike"], ["c++"], ["(other)"], ["(missing)"]]


def test_intersections_by_level():
    records = pl.DataFrame({"sex": ["f", "m", "f"], "genre": ["pop,rock", "pop", "jazz"]})

    def names(**options):
        found = make_groupings(records, AuditOptions(groups=["sex", "genre"], set_separator=",", **options), "", 3)
        return {(each.attribute, each.level): each.names.to_list() for each in found}

    assert names()["sex & genre", 2] == ["f & jazz", "f & pop", "f & rock", "m & pop"]
    assert list(names(level=1)) == [("sex", 1), ("genre", 1)]
    assert names(level=3)["genre & genre", 2] == ["pop & rock"]
    assert names(level=3)["sex & genre & genre", 3] == ["f & pop & rock"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": "name"}, "100 values for 100 records"),
        ({"groups": "regoin"}, "Did you mean 'region'"),
        ({"groups": "region", "reference": "nort"}, "Did you mean 'north'"),
    ],
)
def test_refusals(options, message):
    records = pl.DataFrame({"name": [f"n{number}" for number in range(100)], "region": ["north", "south"] * 50})
    with pytest.raises(InputError, match=message):
        make_groupings(records, AuditOptions(**options), "file", 100)


def test_one_name_in_two_unicode_forms_is_one_group_and_near_spellings_get_a_notice():
    def groupings(*names):
        return make_groupings(pl.DataFrame({"shop": names}), AuditOptions(groups="shop"), "", 100)

    assert groupings("s\u00fcd", "su\u0308d")[0].names.to_list() == ["süd"]
    assert "['NORTH', 'north', 'north.']" in look_alike_notices(groupings("north", "NORTH", "north.", "south"))[0]
    assert not look_alike_notices(groupings("C", "C++"))
