"""From a command's files and settings to the `Table` that it works on."""

from dataclasses import replace

from rayem.datasets.formats.in_memory import Input
from rayem.datasets.formats.tables import find_column, need_column
from rayem.datasets.options import Columns
from rayem.datasets.pictures import folder_near
from rayem.datasets.record_keys import SOURCE_NAMES
from rayem.datasets.record_sets import RecordFiles
from rayem.datasets.records import RecordSet, attributes
from rayem.datasets.values import as_trained
from rayem.errors import InputError
from rayem.invocation.invocation import Invocation
from rayem.matchers.stored import StoredModel
from rayem.resolution.blocking import read_own_pairs
from rayem.resolution.table import Table
from rayem.schema import SOURCE
from rayem.storage import Location
from rayem.storage.spill import mapped_if_long


def compared_columns(given: RecordSet, columns: Columns, images: Location | None) -> Columns:
    """Several tables are the sources, and what only one of them has is not compared."""
    hidden = [*given.unshared, *([SOURCE, given.sourced] if given.sourced else [])]
    if given.tables and not attributes(given.table).drop(hidden).width and not images:
        raise InputError(
            f"{given.origin}: the tables have no column in common to compare. Pair up their columns in the YAML "
            "config, as in `columns: {aliases: {name: [title]}}`."
        )
    if columns.within_sources:
        hidden.append(column_of_sources(given, columns))
    ignore = tuple(dict.fromkeys([*columns.ignore, *hidden]))
    return columns.model_copy(update={"source": source_column(given, columns), "ignore": ignore})


def source_column(given: RecordSet, columns: Columns) -> str | None:
    """The column whose values each pair must differ in, if any."""
    if columns.within_sources:
        column_of_sources(given, columns)
        return None
    return columns.source or (SOURCE if given.tables else None)


def column_of_sources(given: RecordSet, columns: Columns) -> str:
    """The column that --within-sources speaks of. Without one, that flag would have no effect."""
    if columns.source:
        return need_column(given.table.columns, columns.source, given.origin, "--source")
    if (column := find_column(given.table.columns, SOURCE_NAMES)) is None:
        raise InputError(
            f"{given.origin}: --within-sources is for several sources, and this is one table, in which any two records "
            "may be paired already. Leave it out."
        )
    return column


def images_for(table: Input, invocation: Invocation) -> Location | None:
    """The folder of the pictures: as named, or beside the table."""
    if named := invocation.config.build.images:
        return Location.of(named)
    return folder_near(table) if isinstance(table, Location) else None


def records_for(model: StoredModel, tables: list[Input], invocation: Invocation) -> RecordSet:
    """The records as the model's training read and typed them, and without their entities."""
    config = invocation.config
    given = RecordFiles(tables).read(config.columns, config.read, invocation.notices, "ignored", trained=model.reading)
    return replace(
        given, table=given.table.with_columns(as_trained(given.table, model.reading.types, False, given.origin))
    )


def open_table(
    given: RecordSet,
    out: Location,
    invocation: Invocation,
    source: str | None,
    images: Location | None = None,
    source_order: tuple[str, ...] = (),
) -> Table:
    """The table, with any candidates of the user's own. By default its sources are in the order of their files."""
    given = replace(given, table=mapped_if_long(given.table))
    table = Table(given, out, invocation.compute, source, source_order or given.tables, images)
    if invocation.candidates:
        table.own_pairs = read_own_pairs(
            invocation.candidates, table, invocation.config.columns, invocation.config.read
        )
    return table
