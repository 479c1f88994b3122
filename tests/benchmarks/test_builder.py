import re

import numpy as np
import polars as pl
import pytest

import rayem
from rayem.benchmarks import builder
from rayem.benchmarks.pools import Pool, Side
from rayem.benchmarks.stored import Benchmark
from rayem.datasets.generators.demo import generate_demo


def catalogue(sizes, seed=0, sources=2):
    rng = np.random.default_rng(seed)
    entity = np.repeat(np.arange(len(sizes)), sizes)
    titles = [
        f"family{each // 5} w{rng.integers(40)} w{rng.integers(40)}" + f" model{each}" * int(rng.random() < 0.7)
        for each in entity
    ]
    shop = rng.integers(sources, size=len(entity)).astype(str)
    return pl.DataFrame({"record_id": rng.permutation(len(entity)), "entity_id": entity, "title": titles, "shop": shop})


def build(folder, records, name="b", **flags):
    records.write_parquet(folder / f"{name}.parquet")
    return rayem.build(folder / f"{name}.parquet", folder / name, **flags)


def described(benchmark, name):
    records = benchmark.records().join((benchmark.folder / "roles.parquet").read_table(), on="record_id")
    pairs = benchmark.pairs(name).join(records, left_on="left_id", right_on="record_id")
    return pairs.join(records, left_on="right_id", right_on="record_id")


def every_pair(benchmark):
    return pl.concat(benchmark.pairs(name).with_columns(set=pl.lit(name)) for name in benchmark.sets)


ROLES = {
    "record-linking": ["held-out", "train"],
    "cluster-focused": ["held-out"] * 2,
    "open": ["open"] * 2,
    "valid-open": ["valid-open"] * 2,
}


def check_guarantees(benchmark, linkage=False):
    everything = every_pair(benchmark)
    both = ("left_id", "right_id")
    assert everything.select(a=pl.min_horizontal(both), b=pl.max_horizontal(both)).n_unique() == everything.height
    assert (everything["left_id"] != everything["right_id"]).all()
    entities = {}
    for name in benchmark.sets:
        pairs = described(benchmark, name)
        assert pairs.height == benchmark.pairs(name).height
        assert (pairs["label"] == (pairs["entity_id"] == pairs["entity_id_right"])).all()
        assert {tuple(sorted(each)) for each in pairs.select("role", "role_right").unique().rows()} == {
            tuple(ROLES.get(name, ["train"] * 2))
        }
        top = benchmark.manifest["train_ratios" if name == "train" else "test_ratios"][-1]
        assert pairs["min_ratio"].value_counts().sort("min_ratio").rows() == [
            (ratio, pairs["label"].sum()) for ratio in range(top + 1)
        ]
        assert not linkage or (pairs["shop"] < pairs["shop_right"]).all()
        entities.setdefault(name if name.endswith("open") else "known", set()).update(
            pairs["entity_id"], pairs["entity_id_right"]
        )
    assert sum(map(len, entities.values())) == len(set().union(*entities.values()))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(24))
def test_guarantees_hold_for_any_records(tmp_path, seed):
    rng = np.random.default_rng(seed)
    sizes = [
        rng.integers(1, 4, 500),
        rng.integers(4, 14, 60),
        rng.geometric(0.15, 120),
        np.append([2500], rng.integers(1, 9, 80)),
    ][seed % 4]
    linkage = seed % 5 < 2
    flags = {"negatives": ["mixed", "hard", "random"][seed % 3], "source": "shop" if linkage else None, "seed": seed}
    benchmark = build(
        tmp_path,
        catalogue(sizes, seed, 2 + seed % 2),
        train_ratios="2,4",
        test_ratios=[3, int(rng.integers(5, 20))],
        **flags,
    )
    assert {"train", "valid", "vanilla", "open"} <= set(benchmark.sets)
    check_guarantees(benchmark, linkage)


@pytest.mark.parametrize("seed", range(8))
def test_capacities_count_exactly_the_pairs_owned(seed):
    rng = np.random.default_rng(seed)
    sides = [
        Side(np.arange(size), np.sort(rng.integers(9, size=size)), rng.integers(3, size=size) if seed % 2 else None, 9)
        for size in (40, 25)
    ]
    pool = Pool("", sides[0], sides[1] if seed % 4 < 2 else None)
    owned = pool.owns(np.arange(40)[:, None], pool.partners.rows[None, :])
    same = pool.anchors.entity[:, None] == pool.partners.entity
    for capacity, mask in zip(pool.capacity, (same, ~same), strict=True):
        assert capacity.tolist() == np.bincount(pool.anchors.entity, (owned & mask).sum(axis=1), 9).tolist()


def test_the_papers_sizes_by_default(tmp_path):
    benchmark = rayem.build("demo", tmp_path / "b")
    assert {name: benchmark.counts(name, 3)[0] for name in benchmark.sets} == {
        "train": 1750,
        "valid": 250,
        "valid-open": 250,
    } | dict.fromkeys(benchmark.scenarios, 500)
    assert benchmark.counts("open", 100) == (500, 50_000)
    sets = rayem.inspect(benchmark).sets.filter(ratio=100)
    assert sets["entities"].to_list() == [250, 50, 250, 250, 250, 100]
    assert sets["seen_entities"].to_list() == [1, 0, 1, 1, 1, 0]
    assert sets["seen_records"].round(1).to_list() == [1, 0, 1, 0.6, 0, 0]
    assert not benchmark.notices


def test_one_seed_gives_the_same_pairs_on_any_workers_and_for_any_row_order(tmp_path, cluster, monkeypatch):
    monkeypatch.setattr(builder, "SHARD_PAIRS", 3000)
    records, flags = generate_demo(1500), {"matches": 100, "test_ratios": 30}
    here = build(tmp_path, records, "here", **flags)
    spread = build(tmp_path, records.reverse(), "spread", config={"resources": {"distribute_above": 0}}, **flags)
    assert len(here.shards("vanilla")) > 1
    assert (tmp_path / "spread" / "logs" / "ray.log").exists()
    assert every_pair(here).equals(every_pair(spread))
    assert not every_pair(here).equals(every_pair(build(tmp_path, records, "other", seed=1, **flags)))


def test_hard_non_matches_are_more_alike_and_come_first(tmp_path):
    def likeness(negatives, name, ratios):
        if not (tmp_path / negatives).exists():
            build(tmp_path, generate_demo(3000), negatives, negatives=negatives, test_ratios=30, matches=200)
        pairs = described(Benchmark.open(rayem.storage.Location.of(tmp_path / negatives)), name).filter(
            pl.col("min_ratio").is_between(*ratios)
        )
        a, b = pl.col("title").str.split(" "), pl.col("title_right").str.split(" ")
        return pairs.select((a.list.set_intersection(b).list.len() / a.list.set_union(b).list.len()).mean()).item()

    assert likeness("hard", "open", (1, 3)) > likeness("mixed", "open", (1, 3)) > 5 * likeness("random", "open", (1, 3))
    assert likeness("mixed", "open", (1, 3)) > likeness("mixed", "open", (20, 30))
    assert likeness("mixed", "open", (0, 0)) < likeness("random", "open", (0, 0))
    assert likeness("mixed", "vanilla", (1, 3)) == pytest.approx(likeness("mixed", "train", (1, 3)), abs=0.025)


@pytest.mark.parametrize(("flag", "value"), [("matches", 10**6), ("test_ratios", 50_000), ("train_ratios", 50_000)])
def test_a_size_that_cannot_be_met_is_refused_with_the_most_that_can(tmp_path, flag, value):
    records = catalogue([8] * 60)
    with pytest.raises(rayem.InputError, match=f"--{flag.replace('_', '-')} {value} is more") as refusal:
        build(tmp_path, records, **{"test_ratios": 3, flag: value})
    assert not (tmp_path / "b").exists()
    most = int(re.search(r"The most is (\d+)", str(refusal.value))[1])
    check_guarantees(build(tmp_path, records, **{"test_ratios": 3, flag: most}))
    with pytest.raises(rayem.InputError, match="is more than"):
        build(tmp_path, records, "c", **{"test_ratios": 3, flag: most + 1})


def test_entity_counts_that_are_set_are_kept(tmp_path):
    records = catalogue([10] * 80)
    benchmark = build(tmp_path, records, open_entities=20, train_entities=30, test_ratios=10)
    assert [described(benchmark, name)["entity_id"].n_unique() for name in ("train", "open")] == [30, 20]
    with pytest.raises(rayem.InputError, match="--open-entities can be is 78"):
        build(tmp_path, records, "c", open_entities=200)


def test_defaults_shrink_and_say_so(tmp_path):
    benchmark = build(tmp_path, catalogue([6] * 24))
    check_guarantees(benchmark)
    assert benchmark.manifest["test_ratios"][-1] < 100
    assert all(
        any(part in notice for notice in benchmark.notices) for part in ("default 500", "default ratio", "default 250")
    )


def test_a_scenario_that_cannot_be_formed_is_left_out(tmp_path):
    benchmark = build(tmp_path, catalogue([2] * 900), matches=20)
    assert benchmark.scenarios == ["vanilla", "record-linking", "open"]
    assert any("`cluster-focused` is left out" in notice for notice in benchmark.notices)
    with pytest.raises(rayem.InputError, match="too few matches"):
        build(tmp_path, catalogue([1] * 100), "c")


def test_records_with_pictures_only(tmp_path):
    records = catalogue([8] * 60).select("record_id", "entity_id", image=pl.format("{}.jpg", "record_id"))
    benchmark = build(tmp_path, records, images=tmp_path, test_ratios=10)
    assert (benchmark.manifest["negatives"], benchmark.manifest["images"]) == ("random", str(tmp_path))
    assert benchmark.counts("open", 10)[1] == 10 * benchmark.counts("open", 10)[0] > 0


def test_a_benchmark_per_category(tmp_path):
    whole = build(tmp_path, generate_demo(3000), per="category", test_ratios=5)
    parts = [Benchmark.open(folder) for folder in (whole.folder / "categories").children()]
    assert [part.records()["category"].unique().to_list() for part in parts] == [
        ["audio"],
        ["kitchen"],
        ["office"],
        ["outdoor"],
    ]


def test_an_output_folder_is_reused_or_left_alone(tmp_path):
    records = catalogue([8] * 60)
    first = build(tmp_path, records, test_ratios=3)
    written = (tmp_path / "b" / "manifest.json").stat().st_mtime_ns
    assert build(tmp_path, records, test_ratios=3).manifest == first.manifest
    with pytest.raises(rayem.InputError, match="will not overwrite"):
        build(tmp_path, records, test_ratios=4)
    assert (tmp_path / "b" / "manifest.json").stat().st_mtime_ns == written
