"""Ids last through any history of additions, deletions, merges and splits."""

from collections import defaultdict

import numpy as np
import polars as pl
import pytest

from rayem.resolution.lasting_ids import Previous, changes_in_words


def next_week(old, clusters, last):
    """`old` and `clusters` map records to numbers. Return today's ids, and the list of changes."""
    entities = pl.Series([old.get(record) for record in clusters], dtype=pl.Int64)
    deleted = pl.Series([entity for record, entity in old.items() if record not in clusters], dtype=pl.Int64)
    previous = Previous(entities, deleted, last)
    renumbered = previous.renumbered(pl.DataFrame({"record_id": list(clusters), "predicted_entity": clusters.values()}))
    return dict(renumbered.rows()), previous.changes(renumbered["predicted_entity"])


def members(entities):
    sets = defaultdict(set)
    for record, entity in entities.items():
        sets[entity].add(record)
    return dict(sets)


@pytest.mark.parametrize("seed", range(5))
def test_unchanged_clusters_keep_their_ids_and_no_id_comes_back(seed):
    rng = np.random.default_rng(seed)
    ids = {f"r{number}": int(rng.integers(1, 40)) for number in range(80)}
    used = set(ids.values())
    for week in range(10):
        clusters = {record: entity for record, entity in ids.items() if rng.random() > 0.1}
        moved = [record for record in clusters if rng.random() < 0.15] + [f"w{week}-{each}" for each in range(8)]
        clusters |= {record: int(rng.choice([*ids.values(), *range(-20, 0)])) for record in moved}
        today, changes = next_week(ids, clusters, max(used))
        shuffled = {str(record): 1000 - clusters[record] for record in rng.permutation(list(clusters))}
        again, same_changes = next_week(ids, shuffled, max(used))
        assert again == today
        assert same_changes.equals(changes)

        before, after = members(ids), members(today)
        assert sorted(map(sorted, after.values())) == sorted(map(sorted, members(clusters).values()))
        unchanged = {entity for entity, records in before.items() if records in after.values()}
        assert unchanged
        assert all(after[entity] == before[entity] for entity in unchanged)
        assert all(before[entity] & after[entity] for entity in before.keys() & after.keys())
        assert not (after.keys() - before.keys()) & used
        assert {*changes["old_entity"].drop_nulls()} == before.keys() - unchanged
        assert {*changes["new_entity"].drop_nulls()} == after.keys() - unchanged
        assert {*changes.filter(change="retired")["old_entity"]} == before.keys() - after.keys()
        ids = today
        used |= after.keys()


def test_each_kind_of_change_is_listed_with_its_ids():
    old = {"a": 1, "b": 2, "c": 2, "d": 3, "e": 3, "f": 3, "g": 4, "h": 5, "i": 6, "j": 6, "k": 7}
    clusters = {"a": 0, "b": 0, "c": 0, "d": 1, "e": 2, "f": 2, "g": 3, "x": 3, "y": 4, "i": 5, "k": 6}
    ids, changes = next_week(old, clusters, 9)
    assert ids == {"a": 2, "b": 2, "c": 2, "d": 10, "e": 3, "f": 3, "g": 4, "x": 4, "y": 11, "i": 6, "k": 7}
    assert changes.rows() == [
        ("new", None, 11, 1),
        ("grown", 4, 4, 1),
        ("shrunk", 6, 6, 1),
        ("merged", 1, 2, 1),
        ("merged", 2, 2, 2),
        ("split", 3, 3, 2),
        ("split", 3, 10, 1),
        ("retired", 1, 2, 1),
        ("retired", 5, None, 1),
    ]
    assert changes_in_words(changes).endswith(": 1 new, 1 grown, 1 shrunk, 1 merged, 1 split, 2 retired.")


def test_a_tie_goes_to_the_first_record_and_to_the_oldest_id():
    assert next_week({"b": 1, "a": 1}, {"b": 0, "a": 1}, 1)[0] == {"a": 1, "b": 2}
    assert next_week({"a": 2, "b": 1}, {"a": 0, "b": 0}, 2)[0] == {"a": 1, "b": 1}
