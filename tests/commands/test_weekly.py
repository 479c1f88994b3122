"""`resolve` in the second week: lasting ids, corrections, drift, another threshold, and the export."""

import json
import shutil

import fastexcel
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import rayem
from rayem.storage import Location
from tests.commands.conftest import WEEKLY_RECORDS as RECORDS
from tests.conftest import ROOT

V2 = ROOT / "tests" / "fixtures" / "v2"
IS_NEW = pl.int_range(pl.len()) >= 900


def ids_of_clusters(clusters):
    return {frozenset(own): entity for entity, own in clusters.group_by("predicted_entity").agg("record_id").rows()}


def manifest_of(folder):
    return json.loads((folder / "manifest.json").read_text())


def contents(folder):
    files = (file for file in folder.rglob("*.parquet") if ".work" not in file.parts)
    return {str(file.relative_to(folder)): pl.read_parquet(file).rows() for file in files}


def answers(*rows):
    return pl.DataFrame(rows, ["left_id", "right_id", "label"], orient="row")


@pytest.fixture(scope="module")
def large(last_week):
    """The records of each of last week's clusters that have three or more."""
    clusters = ids_of_clusters(pl.read_parquet(last_week / "clusters.parquet"))
    return sorted(sorted(own) for own in clusters if len(own) > 2)


def test_ids_last_and_the_clusters_are_those_of_a_fresh_run(weekly_model, last_week, tmp_path):
    today = RECORDS.tail(970).reverse()
    clusters = rayem.resolve(weekly_model, today, previous=last_week, out=tmp_path)
    before, after = ids_of_clusters(pl.read_parquet(last_week / "clusters.parquet")), ids_of_clusters(clusters)
    assert after.keys() == ids_of_clusters(rayem.resolve(weekly_model, today)).keys()
    unchanged = before.keys() & after.keys()
    assert len(unchanged) > 10
    assert all(before[own] == after[own] for own in unchanged)
    changes = pl.read_parquet(tmp_path / "changes.parquet")
    assert {*changes["new_entity"].drop_nulls()} == {after[own] for own in after.keys() - unchanged}
    assert manifest_of(tmp_path)["drift"] == []
    assert_frame_equal(rayem.resolve(weekly_model, today, previous=last_week), clusters)


def test_the_highest_id_is_not_used_again_after_it_retires(weekly_model, last_week, tmp_path):
    first = pl.read_parquet(last_week / "clusters.parquet")
    highest = first["predicted_entity"].max()
    without = RECORDS.head(900).filter(first["predicted_entity"] != highest)
    rayem.resolve(weekly_model, without, previous=last_week, out=tmp_path)
    back = rayem.resolve(weekly_model, RECORDS.head(900), previous=tmp_path, out=tmp_path)
    assert highest not in back["predicted_entity"]


def test_a_kill_at_any_write_in_place_leaves_whole_clusters_and_resumes(weekly_model, last_week, tmp_path, monkeypatch):
    today = RECORDS.tail(300)
    expected = shutil.copytree(last_week, tmp_path / "expected")
    rename, moves = Location._rename, []

    def watched(source, target):
        """Keep the folder as a kill before this write would leave it. Writes of the work in progress are all alike."""
        if ".work" not in target.uri or "result/manifest" in target.uri:
            moves.append(shutil.copytree(expected, tmp_path / f"killed-{len(moves)}"))
        rename(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Location, "_rename", watched)
        rayem.resolve(weekly_model, today, previous=expected, out=expected)
    assert len(moves) > 8
    assert contents(moves[0]) == contents(last_week)
    either = [contents(each)["clusters.parquet"] for each in (last_week, expected)]
    for folder in [*moves, shutil.copytree(expected, tmp_path / "finished")]:
        assert contents(folder)["clusters.parquet"] in either
        rayem.resolve(weekly_model, today, previous=folder, out=folder)
        assert contents(folder) == contents(expected)
    with pytest.raises(rayem.InputError, match="would be lost"):
        rayem.resolve(weekly_model, today, out=expected)


def test_what_cannot_give_lasting_ids_is_refused(weekly_model, last_week, tmp_path):
    nameless = RECORDS.head(100).drop("record_id")
    rayem.resolve(weekly_model, nameless, out=tmp_path / "nameless")
    for records, previous, message in (
        (nameless, last_week, "no column 'record_id', which --previous needs"),
        (RECORDS, tmp_path / "nameless", "numbered by row"),
        (RECORDS, tmp_path / "nowhere", "holds no clusters"),
        (RECORDS.with_columns(record_id="x" + pl.col("record_id")), last_week, "none of its record ids"),
    ):
        with pytest.raises(rayem.InputError, match=message):
            rayem.resolve(weekly_model, records, previous=previous)


def test_an_earlier_releases_resolution_of_two_sources_serves_as_previous(tmp_path):
    (model,) = (V2 / "table-run" / "models").iterdir()
    out = shutil.copytree(V2 / "resolution", tmp_path / "resolved")
    tables = {name: pl.read_parquet(V2 / f"{name}.parquet").reverse() for name in ("north", "south")}
    clusters = rayem.resolve(model, tables, candidates=V2 / "candidates.parquet", previous=out, out=out)
    assert_frame_equal(clusters, pl.read_parquet(V2 / "resolution" / "clusters.parquet"), check_row_order=False)
    assert pl.read_parquet(out / "changes.parquet").is_empty()
    assert any("no profile" in notice for notice in manifest_of(out)["notices"])
    with pytest.raises(rayem.InputError, match="no profile"):
        rayem.resolve(model, tables, fail_on_drift=True)


def test_answers_are_obeyed_and_those_about_deleted_records_are_counted(weekly_model, large, tmp_path):
    (a, b, *_), (c, *_), (d, *_) = large[:3]
    given = answers((a, b, "no"), (c, d, "yes"), (a, c, "unsure"), (c, c, "yes"), (a, "gone", "yes"), ("lost", b, "no"))
    entity = dict(rayem.resolve(weekly_model, RECORDS.head(900), labels=given, out=tmp_path).rows())
    assert (entity[a] == entity[b], entity[c] == entity[d], entity[a] == entity[c]) == (False, True, False)
    assert any(
        "2 answers about records that the table does not have" in each for each in manifest_of(tmp_path)["notices"]
    )
    assert "because of the answer no" in str(rayem.explain(tmp_path, a, b))
    assert rayem.explain(tmp_path, c, d).path["by"].to_list() == ["answer yes"]

    entity = dict(rayem.resolve(weekly_model, RECORDS.head(900), out=tmp_path).rows())
    assert (entity[a] == entity[b], entity[c] == entity[d]) == (True, False)
    assert not (tmp_path / "obeyed.parquet").exists()


def test_contradicting_answers_are_refused_with_their_chain_before_any_work(weekly_model, tmp_path):
    a, b, c = RECORDS["record_id"].head(3)
    files = [answers((a, b, "yes"), (c, b, "yes")), answers((a, c, "no"))]
    with pytest.raises(rayem.InputError, match=f"'{a}' = '{b}' = '{c}'|'{c}' = '{b}' = '{a}'"):
        rayem.resolve(weekly_model, RECORDS, labels=files, out=tmp_path / "resolved")
    with pytest.raises(rayem.InputError, match="contradict"):
        rayem.resolve(weekly_model, RECORDS, labels=answers((a, b, "yes"), (b, a, "no")))
    assert not (tmp_path / "resolved").exists()


@pytest.mark.slow
def test_the_folder_of_label_serves_as_previous_and_its_answers_as_labels(tmp_path, tracking_uri):
    records = RECORDS.sort("entity_id").head(300)
    entity = dict(records.select("record_id", "entity_id").rows())

    def simulated(left, right):
        is_unsure = left["record_id"].endswith("7")
        return None if is_unsure else entity[left["record_id"]] == entity[right["record_id"]]

    records, out = records.drop("entity_id"), tmp_path / "labelled"
    counts = {"teach": 40, "check": 30, "entities": 2, "neighbours": 5}
    rayem.label(records, reviewer=simulated, out=out, tracking_uri=tracking_uri, **counts)
    (model,) = (out / "models").iterdir()
    same = rayem.resolve(model, records.reverse(), previous=out, fail_on_drift=True, out=tmp_path / "same")
    assert_frame_equal(same, pl.read_parquet(out / "clusters.parquet"), check_row_order=False)
    assert rayem.compare(out, tmp_path / "same", out=tmp_path / "run").table("changes")["share_changed"].item() == 0
    link = (
        pl.read_parquet(tmp_path / "same" / "links").filter(pl.col("score").is_between(0, 1, "none")).row(0, named=True)
    )
    parts = rayem.explain(tmp_path / "same", link["left_id"], link["right_id"]).parts
    assert (parts["part"][0], parts["added"].sum()) == ("(start)", pytest.approx(link["score"], abs=1e-5))

    cluster = dict(
        rayem.resolve(model, records, previous=out, labels=out / "labels.csv", out=tmp_path / "obeyed").rows()
    )
    said = pl.read_csv(out / "labels.csv", infer_schema=False).select("left_id", "right_id", "label").rows()
    assert {label for *_, label in said} == {"yes", "no", "unsure"}
    assert all((cluster[a] == cluster[b]) == (label == "yes") for a, b, label in said if label != "unsure")
    obeying = tmp_path / "obeyed" / "clusters.parquet"
    audit = rayem.audit(records, predicted=obeying, labels=out / "labels.csv", out=tmp_path / "audit")
    assert "obey" in rayem.gate(audit, min_f1=0).missed[0]


@pytest.mark.parametrize(
    ("changes", "columns", "change"),
    [
        ({"title": pl.col("market"), "market": pl.col("title")}, {"title", "market"}, "swap"),
        ({"price": pl.col("price") * 100}, {"price"}, "range"),
        ({"title": pl.col("title").str.head(8)}, {"title"}, "length"),
        ({"price": pl.lit(None)}, {"price"}, "blanks"),
    ],
)
def test_a_damaged_new_tenth_is_named(changes, columns, change, weekly_model, last_week, tmp_path):
    damaged = RECORDS.with_columns(
        pl.when(IS_NEW).then(new).otherwise(name).alias(name) for name, new in changes.items()
    )
    rayem.resolve(weekly_model, damaged, previous=last_week, out=tmp_path)
    manifest = manifest_of(tmp_path)
    (drift,) = (each for each in manifest["drift"] if "100 new records" in each["notice"])
    assert (set(drift["columns"]), drift["change"]) == (columns, change)
    assert drift["notice"] in manifest["notices"]


def test_a_job_that_fails_on_drift_keeps_last_week(weekly_model, last_week, command, tmp_path):
    out = shutil.copytree(last_week, tmp_path / "resolved")
    RECORDS.with_columns(pl.when(~IS_NEW).then("price")).write_csv(tmp_path / "today.csv")
    line = ("resolve", weekly_model.folder, tmp_path / "today.csv", "--previous", out, "--out", out)
    status, _, errors = command(*line, "--fail-on-drift")
    assert (status, "'price' is blank, or a form's default, in 100%" in errors) == (1, True)
    assert contents(out) == contents(last_week)
    assert [command(*line)[0], command(*line, "--fail-on-drift")[0]] == [0, 1]


def test_a_profile_holds_no_records_value(weekly_model):
    text = (weekly_model.folder / "profile.json").read().decode().lower()
    words = {word for title in RECORDS["title"] for word in title.lower().split() if len(word) > 5}
    assert len(words) > 100
    assert not [word for word in words if word in text]


def test_another_threshold_cuts_there_and_says_what_was_measured(weekly_model, last_week, tmp_path):
    strict = rayem.resolve(weekly_model, RECORDS.head(900), threshold=0.97, out=tmp_path)
    assert strict["predicted_entity"].max() > pl.read_parquet(last_week / "clusters.parquet")["predicted_entity"].max()
    curve = pl.DataFrame(json.loads((weekly_model.folder / "profile.json").read())["curve"])
    precision, recall = curve.filter(threshold=weekly_model.threshold)["precision", "recall"].row(0)
    assert 2 / (1 / precision + 1 / recall) == pytest.approx(weekly_model.manifest["thresholds"][-1]["valid_f1"])
    precision, recall = curve.filter(threshold=0.97)["precision", "recall"].row(0)
    said = f"At the threshold 0.97, precision was {100 * precision:.1f}% and recall {100 * recall:.1f}%."
    assert any(said in notice for notice in manifest_of(tmp_path)["notices"])
    with pytest.raises(rayem.InputError, match="from 0 to 1"):
        rayem.resolve(weekly_model, RECORDS, threshold=70)


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_the_export_has_the_users_own_values_by_cluster(suffix, weekly_model, tmp_path):
    notes = ["=1+1", " 007 ", "n/a", "-5", "12345678901234567890"]
    records = RECORDS.head(200).with_columns(
        record_id=pl.int_range(200).cast(pl.String).str.zfill(5), confidence=pl.Series(notes * 40), serial=2**60 + 1
    )
    file = tmp_path / f"export.{suffix}"
    for _ in range(2):
        clusters = rayem.resolve(weekly_model, records, export=file, out=tmp_path / "resolved")
    read = {
        "csv": lambda: pl.read_csv(file, infer_schema=False),
        "xlsx": lambda: fastexcel.read_excel(file).load_sheet(0).to_polars(),
        "parquet": lambda: pl.read_parquet(file),
    }
    exported = read[suffix]().cast({"predicted_entity": pl.Int64, "cluster_size": pl.Int64, "confidence": pl.Float64})
    assert exported["predicted_entity"].is_sorted()
    assert exported["cluster_size"].equals(
        exported.select(pl.len().over("predicted_entity").cast(pl.Int64)).to_series()
    )
    assert exported["confidence"].is_between(0, 1).all()
    exported = exported.sort("record_id")
    assert_frame_equal(exported.select("record_id", "predicted_entity"), clusters)
    assert exported["title"].equals(records["title"])
    assert exported["serial"].cast(pl.String).unique().to_list() == [str(2**60 + 1)]
    kept = [each for each in notes if suffix != "xlsx" or each != "n/a"]
    assert {"'=1+1" if suffix == "csv" and each == "=1+1" else each for each in kept} <= {*exported["confidence_"]}


def test_an_export_is_replaced_until_someone_has_written_in_it(weekly_model, tmp_path):
    file = tmp_path / "export.csv"
    for size in (100, 200):
        rayem.resolve(weekly_model, RECORDS.head(size), export=file)
        assert pl.read_csv(file).height == size
    noted = pl.read_csv(file).with_columns(note=pl.lit("checked"))
    noted.write_csv(file)
    with pytest.raises(rayem.InputError, match="changed since it was exported"):
        rayem.resolve(weekly_model, RECORDS, export=file, out=tmp_path / "resolved")
    assert pl.read_csv(file).equals(noted)
    assert not (tmp_path / "resolved").exists()


def test_an_export_that_is_edited_during_the_work_is_kept(weekly_model, tmp_path, monkeypatch):
    file = tmp_path / "export.csv"
    rayem.resolve(weekly_model, RECORDS.head(100), export=file)
    monkeypatch.setattr("rayem.commands.resolve.drift_of", lambda *_: file.write_text("my notes") and [])
    with pytest.raises(rayem.InputError, match="changed since it was exported"):
        rayem.resolve(weekly_model, RECORDS.head(200), export=file)
    assert file.read_text() == "my notes"


def test_an_export_that_would_harm_or_fail_is_refused_before_any_work(weekly_model, tmp_path, monkeypatch):
    monkeypatch.setattr("rayem.resolution.export.MOST_ROWS", 999)
    for name in ("records.csv", "other.csv"):
        RECORDS.write_csv(tmp_path / name)
    for name, message in (
        ("large.xlsx", "a workbook holds 999 rows"),
        ("records.csv", "would be replaced"),
        ("other.csv", "will not overwrite"),
        ("export.txt", "writes .csv"),
        ("resolved/clusters.parquet", "has a file of that name"),
    ):
        with pytest.raises(rayem.InputError, match=message):
            rayem.resolve(weekly_model, tmp_path / "records.csv", export=tmp_path / name, out=tmp_path / "resolved")
    assert sorted(each.name for each in tmp_path.iterdir()) == ["other.csv", "records.csv"]
