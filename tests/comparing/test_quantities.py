import numpy as np
import polars as pl
import pytest

from rayem.comparing.quantities import holds_codes, quantities
from rayem.search.neighbours import nearest_neighbours
from rayem.workspace import Workspace


@pytest.mark.parametrize(
    "dates",
    [
        ["1970-01-13", "1970-02-01"],
        ["13/01/1970", "01/02/1970"],
        ["01/13/1970", "2/1/1970"],
        ["13.01.1970", "1970-02-01"],
        ["13 Jan 1970", "February 1, 1970"],
        [19700113, 19700201],
        ["1970-01-13T00:00:00Z", "1970-02-01 12:00 AM"],
    ],
)
def test_dates_are_days(dates):
    assert quantities(pl.Series(dates)).to_list() == [12, 31]


def test_times_amounts_and_other_text():
    assert quantities(pl.Series(["1970-01-02 06:00:00.000", "1970-01-02 6:00 pm"])).to_list() == [1.25, 1.75]
    assert quantities(pl.Series(["$1,299.50", "12 oz"])).to_list() == [1299.5, 12]
    assert quantities(pl.Series(["kettle", "1970-01-13"])) is None


def test_codes_are_whole_numbers_that_are_long_or_of_one_length():
    columns = [[10110, 20110, None], [5551234, 7735551234], [10110.0, 20110.0], [5, 120, 4000], [1011.5, 2011.5]]
    assert [holds_codes(pl.Series(each)) for each in columns] == [True, True, True, False, False]


@pytest.mark.parametrize("kind", ["amount", "amount in text", "date", "time"])
def test_close_quantities_make_neighbours(kind):
    """Each of 1,000 entities has two records, whose quantities are close and never equal. 100 share each name."""
    rng = np.random.default_rng(0)
    numbers = pl.Series(np.repeat(rng.integers(0, 20_000, 1000), 2) + np.tile([0, 3], 1000))
    values = {
        "amount": numbers / 7,
        "amount in text": "$" + (numbers / 4).cast(pl.String),
        "date": numbers.cast(pl.Date).dt.strftime("%d/%m/%Y"),
        "time": (numbers * 60_000).cast(pl.Datetime("ms")).cast(pl.String),
    }
    names = np.repeat(["ash", "birch", "cedar", "elm", "fir", "hazel", "larch", "oak", "pine", "yew"], 200)
    pairs = nearest_neighbours(pl.DataFrame({"name": names, "value": values[kind]}), None, 20, Workspace()).gathered()
    assert pairs.filter(pl.col("left") // 2 == pl.col("right") // 2).height >= 990
