"""Published benchmark folders, read as one record table and sets of id pairs. Every row and ratio is kept."""

import hashlib
import re
from dataclasses import dataclass, field

import polars as pl

from rayem.datasets.entities import joined_by, settled
from rayem.datasets.formats.parts import SUFFIXES
from rayem.datasets.formats.tables import need_column
from rayem.datasets.id_spaces import IdSpaces, ids_number_the_rows, judge_id_spaces
from rayem.datasets.options import Columns, ReadOptions, TableReading
from rayem.datasets.pairs import PairTable, read_pair_table
from rayem.datasets.record_keys import splink_ids
from rayem.datasets.record_sets import RecordFiles
from rayem.datasets.records import attributes, decimal_commas, read_untyped, typed
from rayem.datasets.values import refuse_rows
from rayem.errors import InputError
from rayem.notices import Notices
from rayem.schema import ENTITY_ID, RECORD_ID
from rayem.storage import Location

_TRUTH_NAME = re.compile(r"matches|gt|gold|(ground.?)?truth|.*mapping")
_EMBER_TESTS = {
    "test": ("vanilla", 3),
    "test_rl": ("record-linking", 3),
    "test_cfm": ("cluster-focused", 3),
    "test_om": ("open", 3),
    "test_i": ("vanilla", 99),
    "test_irl": ("record-linking", 99),
    "test_icfm": ("cluster-focused", 99),
    "test_iom": ("open", 99),
}
_WDC_TESTS = {"000un": "vanilla", "050un": "half-seen", "100un": "open"}


@dataclass(frozen=True)
class Part:
    """One file of a benchmark. Without a stated ratio it has the one that its rows give."""

    file: Location
    set: str
    ratio: int | None = None


@dataclass(frozen=True)
class Layout:
    parts: list[Part]
    tables: list[Location] = field(default_factory=list)
    """The records that the pair files name by id: one table, or the left one and the right one."""

    @property
    def files(self) -> list[Location]:
        return [part.file for part in self.parts] + self.tables


@dataclass(frozen=True)
class PairedData:
    """Records, and for each set its pairs at ratios that are not nested."""

    records: pl.DataFrame
    sets: dict[str, pl.DataFrame]
    notices: list[str] = field(default_factory=list)
    entities_derived: bool = False


def _tables_by_stem(folder: Location, size: str = "") -> dict[str, Location]:
    stems: dict[str, Location] = {}
    for file in folder.children():
        name = re.sub(rf"(\.{size})?(\.gz)?$", "", file.name.lower())
        stem, dot, ending = name.rpartition(".")
        if dot + ending in SUFFIXES:
            stems.setdefault(stem, file)
    return stems


def find_record_files(folder: Location) -> RecordFiles | None:
    """A folder's `records` file, or its one or two tables beside a list of their matches."""
    stems = _tables_by_stem(folder)
    truths = [file for stem, file in stems.items() if _TRUTH_NAME.fullmatch(stem)]
    tables = [stems["records"]] if "records" in stems else [file for file in stems.values() if file not in truths]
    if len(truths) == 1 and len(tables) in (1, 2):
        return RecordFiles(list(tables), truths[0])
    return RecordFiles(list(tables)) if "records" in stems else None


def find_layout(folder: Location, size: str) -> Layout | None:
    """`size` picks among training sets that come as small, medium and large."""
    stems = _tables_by_stem(folder, size)
    if any(stem.startswith("wdcproducts") for stem in stems):
        return _wdc_products(folder, stems, size)
    valid = next((stems[name] for name in ("valid", "val", "validation", "dev") if name in stems), None)
    if "train" not in stems:
        return None
    if valid is None or not stems.keys() & _EMBER_TESTS:
        raise InputError(f"{folder}: a benchmark needs train, valid and test files, and this lacks one. Add it.")
    if stems.keys() & _EMBER_TESTS.keys() - {"test"}:
        tests = [Part(stems[stem], *meaning) for stem, meaning in _EMBER_TESTS.items() if stem in stems]
        return Layout([Part(stems["train"], "train"), Part(valid, "valid"), *tests])
    names = ("tablea", "tableb") if {"tablea", "tableb"} <= stems.keys() else ("records",)
    parts = [Part(stems["train"], "train"), Part(valid, "valid"), Part(stems["test"], "vanilla")]
    return Layout(parts, [stems[name] for name in names if name in stems])


def _wdc_products(folder: Location, stems: dict[str, Location], size: str) -> Layout:
    endings = {f"000un_train_{size}": "train", f"000un_valid_{size}": "valid", f"100un_valid_{size}": "valid-open"}
    endings |= {f"{unseen}_gs": scenario for unseen, scenario in _WDC_TESTS.items()}
    parts = [Part(file, name) for ending, name in endings.items() for stem, file in stems.items() if ending in stem]
    names = [part.set for part in parts]
    if len(set(names)) < len(names) or not {"train", "valid"} < set(names):
        raise InputError(
            f"{folder}: expected the {size} training and validation files and the tests of one WDC Products variant. "
            "Keep each variant in a folder of its own, or set build.train_size."
        )
    return Layout(parts)


def natural_ratio(labels: pl.Series) -> int:
    matches = int(labels.sum())
    return max(1, round((len(labels) - matches) / matches))


def read_layout(layout: Layout, columns: Columns, options: ReadOptions, notices: Notices) -> PairedData:
    tables = [read_pair_table(part.file, columns, options) for part in layout.parts]
    labels = [table.need_labels(columns) for table in tables]
    for table, label in zip(tables, labels, strict=True):
        if label.n_unique() < 2:
            lacking = "non-matches" if label[0] else "matches"
            raise InputError(f"{table.origin}: this set has no {lacking}. Every set needs both; check the labels.")
        notices.read(
            table.origin,
            pairs=table.height,
            ids=table.id_columns,
            entities=table.entity_columns,
            label=table.label_column(columns),
        )
        if doubtful := table.doubtful_labels(columns):
            notices.add(f"{table.origin}: {doubtful:,} labels lie between 0 and 1. One of 0.5 or more is a match.")
    if layout.tables:
        records, left, right = _from_tables(layout.tables, tables, columns, options, notices)
    else:
        records, left, right = _from_sides(tables, columns, notices)
    described = pl.concat(
        label.to_frame().with_columns(min_ratio=part.ratio or natural_ratio(label), set=pl.lit(part.set))
        for part, label in zip(layout.parts, labels, strict=True)
    )
    pairs = pl.DataFrame([left.alias("left_id"), right.alias("right_id"), *described])
    sets = {str(name): part for (name,), part in pairs.partition_by("set", as_dict=True, include_key=False).items()}
    if ENTITY_ID in records.columns:
        entities = settled(records[RECORD_ID], records[ENTITY_ID], columns, tables[0].origin, notices)
        return PairedData(records.with_columns(entities.fill_null(records[RECORD_ID])), sets)
    notice = "The files have no entity ids, so they are derived from the matches: records joined by matches share one."
    return PairedData(_with_derived_entities(records, pairs), sets, [notice], entities_derived=True)


def _from_tables(
    files: list[Location], tables: list[PairTable], columns: Columns, options: ReadOptions, notices: Notices
) -> tuple[pl.DataFrame, pl.Series, pl.Series]:
    """Magellan's layout, where the two tables number their records separately, or one records file."""
    parts = [read_untyped(file, columns, options, notices, TableReading()) for file in files]
    catalogues = [part.table for part in parts]
    prefixes = ["left:", "right:"] if len(files) == 2 else ["", ""]
    ids: list[list[pl.Series]] = [[], []]
    for table in tables:
        if not table.has_ids:
            raise InputError(f"{table.origin}: no ids. Name them ltable_id and rtable_id, or left_id and right_id.")
        for index, side in ((0, table.left), (-1, table.right)):
            dangling = ~side[RECORD_ID].is_in(catalogues[index][RECORD_ID].implode())
            problem = f"an id that {files[index].name} lacks"
            refuse_rows(dangling, side[RECORD_ID], table.origin, problem, "Add the records, or remove the pairs.")
            ids[index].append(prefixes[index] + side[RECORD_ID])
    named = [
        each.with_columns((prefix + each[RECORD_ID]).alias(RECORD_ID))
        for prefix, each in zip(prefixes, catalogues, strict=False)
    ]
    records = typed(pl.concat(named, how="diagonal_relaxed"), decimal_commas(parts), ())
    return records, pl.concat(ids[0]), pl.concat(ids[1])


def _from_sides(
    tables: list[PairTable], columns: Columns, notices: Notices
) -> tuple[pl.DataFrame, pl.Series, pl.Series]:
    for table in tables:
        if not attributes(table.left).width:
            raise InputError(
                f"{table.origin}: no attributes such as left_title and right_title, and no tableA, tableB or records "
                "file beside it. Add one or the other."
            )
    stacked = pl.concat([table.left for table in tables] + [table.right for table in tables], how="diagonal_relaxed")
    sides = typed(stacked, any(table.decimal_comma for table in tables), ())
    origin = tables[0].origin
    if columns.entity and ENTITY_ID not in sides.columns:
        need_column(sides.columns, columns.entity, origin, "--entity")
    if RECORD_ID in sides.columns:
        sides = sides.with_columns(splink_ids(sides))
    half = sides.height // 2
    left, right = sides.head(half), sides.tail(half)
    if not all(table.has_ids for table in tables) or all(map(ids_number_the_rows, tables)):
        ids = _content_ids(sides.drop(RECORD_ID, strict=False))
        notices.read("the pairs' records", known_by="their content, since they have no ids of their own")
    else:
        spaces = judge_id_spaces(left, right, tables[0].two_tables, columns, origin, notices)
        spaces = spaces or IdSpaces(True, "no id stands on both sides")
        notices.read("the pairs' records", id_spaces=str(spaces))
        apart = not spaces.shared and left[RECORD_ID].is_in(right[RECORD_ID].implode()).any()
        ids = pl.concat(["left:" + left[RECORD_ID], "right:" + right[RECORD_ID]]) if apart else sides[RECORD_ID]
    sides = sides.with_columns(ids.alias(RECORD_ID))
    records = sides.unique(maintain_order=True)
    if (clashes := records.filter(pl.col(RECORD_ID).is_duplicated())[RECORD_ID].unique()).len():
        raise InputError(
            f"{origin}: in this benchmark's files, {len(clashes):,} ids each carry different records, such "
            f"as {clashes.min()!r}. Give each record one id, or remove the id columns."
        )
    return records.select(RECORD_ID, pl.exclude(RECORD_ID)), ids.head(half), ids.tail(half)


def _content_ids(sides: pl.DataFrame) -> pl.Series:
    content = sides.select(pl.struct(pl.all()).struct.json_encode()).to_series()
    distinct = content.unique()
    return content.replace_strict(distinct, [hashlib.sha256(each.encode()).hexdigest()[:16] for each in distinct])


def _with_derived_entities(records: pl.DataFrame, pairs: pl.DataFrame) -> pl.DataFrame:
    rows = pl.Enum(records[RECORD_ID])
    ends = [ids.cast(rows).to_physical().to_numpy() for ids in pairs.filter(label=1).select("left_id", "right_id")]
    return records.select(RECORD_ID, joined_by(records[RECORD_ID], *ends), pl.exclude(RECORD_ID))
