import numpy as np
import pytest

from rayem.resolution.chains import SMALL
from rayem.resolution.clustering import Hierarchy
from rayem.resolution.links import LinkArrays
from rayem.resolution.resolution import Clustering

LARGE = np.array([0, 0, 1, 1, SMALL])


def bridged(*bridges):
    """Two large clusters, and a stray record that has a link to the first."""
    scores = np.array([0.9, 0.9, 0.5])
    links = LinkArrays(5, np.array([0, 2, 1]), np.array([1, 3, 4]), scores, scores, None)
    return Clustering(links, "components", False).bridged(
        Hierarchy(5, *map(np.array, zip(*bridges, strict=True))), LARGE
    )


@pytest.mark.parametrize(("height", "expected"), [(0.25, [0, 0, 1, 1, 0]), (0.55, [0, 0, 1, 1, 1])])
def test_a_stray_record_joins_the_better_of_two_large_clusters_and_not_both(height, expected):
    clustering = bridged((4, 3, height))
    assert clustering.at(0.2).tolist() == expected
    clustering.at(0.001)
    assert clustering.at(0.2).tolist() == expected


def test_a_bridge_between_two_large_clusters_joins_them():
    clustering = bridged((4, 3, 0.25), (0, 2, 0.1))
    assert [clustering.at(threshold).max() + 1 for threshold in (0.2, 0.05)] == [2, 1]
