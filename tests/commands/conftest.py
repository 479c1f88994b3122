import pytest

import rayem
from rayem.datasets.generators.demo import generate_demo

WEEKLY_RECORDS = generate_demo(1000).sample(fraction=1, shuffle=True, seed=0)


@pytest.fixture(scope="session")
def weekly_model(tmp_path_factory, tracking_uri):
    """It was trained on the first 900 of the generated records, which stand for last week's table."""
    matcher = {"name": "boosted", "settings": {"trees": 20}}
    out = tmp_path_factory.mktemp("weekly") / "model"
    return rayem.train(
        WEEKLY_RECORDS.head(900), matcher, whole_table=True, neighbours=5, out=out, tracking_uri=tracking_uri
    )


@pytest.fixture(scope="session")
def last_week(weekly_model, tmp_path_factory):
    out = tmp_path_factory.mktemp("weekly") / "last-week"
    rayem.resolve(weekly_model, WEEKLY_RECORDS.head(900), out=out)
    return out
