import numpy as np
import pytest

from rayem.resolution.chains import SMALL, Bridges
from rayem.resolution.clustering import Hierarchy
from rayem.resolution.resolution import Clustering
from tests.resolution.linking import linked_table

LARGE = np.array([0, 0, 1, 1, SMALL])


def bridged(*bridges):
    """Two large clusters, and a stray record that has a link to the first."""
    linked = linked_table(5, [0, 2, 1], [1, 3, 4], [0.9, 0.9, 0.5])
    merges = Hierarchy(5, *map(np.array, zip(*bridges, strict=True)))
    return Clustering(linked, "components", False, bridges=Bridges(merges, 0, LARGE))


@pytest.mark.parametrize(("height", "expected"), [(0.25, [0, 0, 1, 1, 0]), (0.55, [0, 0, 1, 1, 1])])
def test_a_stray_record_joins_the_better_of_two_large_clusters_and_not_both(height, expected):
    clustering = bridged((4, 3, height))
    assert clustering.at(0.2).tolist() == expected
    clustering.at(0.001)
    assert clustering.at(0.2).tolist() == expected


def test_a_bridge_between_two_large_clusters_joins_them():
    clustering = bridged((4, 3, 0.25), (0, 2, 0.1))
    assert [clustering.at(threshold).max() + 1 for threshold in (0.2, 0.05)] == [2, 1]
