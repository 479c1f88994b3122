"""What rayem's stored JSON files must hold. Each file is checked against its schema when it is read."""

from functools import cache
from typing import Any, Literal, NotRequired

from pydantic import FiniteFloat, TypeAdapter, ValidationError
from typing_extensions import TypedDict

from rayem.errors import DamagedFileError
from rayem.storage.location import Location

Checksums = dict[str, str]


class Versioned(TypedDict):
    format_version: int


class Manifest(TypedDict):
    complete: bool


class _Shard(TypedDict):
    set: str
    name: str
    ratios: list[int]
    matches: list[int]
    non_matches: list[int]
    checksum: str


class _Benchmark(TypedDict):
    shards: list[_Shard]
    nested: bool
    entities_derived: bool
    notices: list[str]
    inputs: Checksums
    images: str | None


class _Model(TypedDict):
    matcher: str
    settings: dict[str, Any]
    attributes: dict[str, str]
    images: str | None
    files: NotRequired[Checksums]
    read: NotRequired[list[dict[str, Any]]]
    number_like: NotRequired[list[str]]


class _Trial(TypedDict):
    name: str
    status: Literal["finished", "stopped", "failed"]
    params: dict[str, Any]


class _Data(TypedDict):
    name: str
    files: Checksums


class _Run(TypedDict):
    tables: list[str]
    trials: list[_Trial]
    settings: dict[str, Any]
    data: _Data
    notices: list[str]


class _Resolution(TypedDict):
    key: str
    notices: list[str]
    files: NotRequired[list[str]]


class ExplainedResolution(TypedDict):
    """What a resolution must hold beside that, to be explained."""

    threshold: FiniteFloat
    recipe: dict[str, Any]
    link_parts: int
    model: str
    model_files: Checksums | None
    images: str | None


class _Spending(TypedDict):
    requests: int
    money: FiniteFloat


FINISHED = {"benchmark": _Benchmark, "model": _Model, "run": _Run, "resolution": _Resolution, "spending": _Spending}
"""The entries without which a finished folder of each kind cannot be opened."""


class _Tuned(TypedDict):
    scenario: str
    threshold: FiniteFloat


class Thresholds(TypedDict):
    threshold: FiniteFloat
    thresholds: list[_Tuned]
    pair_threshold: NotRequired[FiniteFloat]
    rounds: NotRequired[int]
    clear_score: NotRequired[FiniteFloat]
    clear_per_record: NotRequired[FiniteFloat]


class Searched(TypedDict):
    """What a table's stored candidates were found by."""

    key: str
    neighbours: int


_adapter = cache(TypeAdapter)


def checked(content: Any, schema: Any, file: Location) -> Any:
    """Return the file's `content` as it is, or raise an error that names the file and its first wrong entry."""
    try:
        _adapter(schema).validate_python(content, strict=True)
    except ValidationError as error:
        first = error.errors()[0]
        entry = ".".join(map(str, first["loc"])) or "its content"
        raise DamagedFileError.of(file, f"{entry}: {first['msg']}") from None
    return content


def read_checked(file: Location, schema: Any) -> Any:
    return checked(file.read_json(), schema, file)
