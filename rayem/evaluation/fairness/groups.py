"""Which groups each record is in, and which groups a pair then counts for.

Records in the same groups share a *signature*, and pairs with the same two signatures form a *class*. Pairs are counted
once, per class; a lens then says which classes add up to a group.
"""

from dataclasses import dataclass, field, replace
from itertools import combinations_with_replacement

import numpy as np
import polars as pl
from scipy import sparse

from rayem.datasets.formats.tables import need_column
from rayem.datasets.values import as_text, whole_numbers
from rayem.errors import InputError, suggestion
from rayem.evaluation.options import AuditOptions, GroupBy
from rayem.text import folded, incidence

MISSING = "(missing)"
OTHER = "(other)"
AND = " & "
MAX_GROUPS = 5000
MAX_MEMBERSHIPS = 10_000_000
"""The most pairs of groups that the pairwise lens works through, counted once for each class that has them."""
MAX_LISTED = 50_000
"""A lens with more groups than this lists only those with enough pairs for a verdict."""
RARE = "(rare pairs of groups)"
_PACKED = np.int64(2**32)
"""A class is its first signature times this, plus its second."""


@dataclass(frozen=True)
class View:
    """The groups of one lens, and which classes of pairs count for each. `keys` has a row for each group."""

    keys: pl.DataFrame
    members: sparse.csr_array
    """A matrix of classes by groups, with a one where a class counts for a group."""
    reference: str
    in_reference: np.ndarray
    """Whether each class counts for the reference that the groups are compared with."""
    shares: sparse.csr_array
    """The same as `members`, but under the `single` lens a pair counts one half for each record in the group."""

    def without_rare(self, sizes: np.ndarray, fewest: int) -> "View":
        """Keep to `MAX_LISTED`, given each class's size. One empty group, `RARE`, shows that evidence is left out."""
        if self.keys.height <= MAX_LISTED:
            return self
        kept = np.flatnonzero(self.members.T @ sizes >= fewest)
        keys = pl.concat(
            [self.keys[kept], self.keys.head(1).with_columns(group=pl.lit(RARE), other_group=pl.lit(RARE))]
        )
        members, shares = (
            sparse.hstack([each[:, kept], sparse.csr_array((len(sizes), 1))], format="csr")
            for each in (self.members, self.shares)
        )
        return replace(self, keys=keys, members=members, shares=shares)


@dataclass(frozen=True, eq=False)
class Grouping:
    """The groups of one attribute, or of one intersection of `level` attributes, and each record's signature."""

    attribute: str
    level: int
    names: pl.Series
    signature: np.ndarray
    members: pl.DataFrame
    """A table with a row for each `group` of each `signature`. A group is an index into `names`."""
    lenses: tuple[str, ...] = ("single",)
    reference: int | None = None
    _last_views: dict[str, tuple[np.ndarray, View]] = field(default_factory=dict, init=False, repr=False)
    """Each lens's last classes and their view. A test has the same classes under every policy."""

    @property
    def ordered(self) -> bool:
        """Whether the lenses tell a pair's left record from its right one."""
        return self.lenses[0].startswith("ordered")

    def classes(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Return each pair's class, which is its records' two signatures packed into one integer."""
        first, second = self.signature[left], self.signature[right]
        if not self.ordered:
            first, second = np.minimum(first, second), np.maximum(first, second)
        return first * _PACKED + second

    def without(self, records: np.ndarray) -> "Grouping":
        """Return the grouping with the records that this mask marks in no group."""
        return replace(self, signature=self.signature * ~records)

    def sides(self, classes: np.ndarray) -> list[pl.DataFrame]:
        """Return a table for each side of the classes, with a row for each `group` of each `place` in `classes`."""
        halves = (pl.DataFrame({"signature": half}).with_row_index("place") for half in np.divmod(classes, _PACKED))
        return [half.join(self.members, on="signature").drop("signature") for half in halves]

    def view(self, lens: str, classes: np.ndarray) -> View:
        """Work out which of the lens's groups each of these classes counts for."""
        if lens not in self._last_views or not np.array_equal(self._last_views[lens][0], classes):
            self._last_views[lens] = classes, self._view(lens, classes)
        return self._last_views[lens][1]

    def __getstate__(self) -> dict:
        """Workers only count pairs, so they are spared the views."""
        return self.__dict__ | {"_last_views": {}}

    def _view(self, lens: str, classes: np.ndarray) -> View:
        left, right = self.sides(classes)
        at_reference = pl.col("group").eq_missing(self.reference)
        if lens.endswith("single"):
            links = pl.concat([left.with_columns(side=pl.lit("left")), right.with_columns(side=pl.lit("right"))])
            links = links.with_columns(other_group=pl.lit(None, pl.Int64))
        else:
            links = self._both_sides(left, right, len(classes))
            at_reference &= pl.col("other_group").eq_missing(self.reference)
        if not (self.ordered and lens.endswith("single")):
            links = links.with_columns(side=pl.lit(None, pl.String))
        by = ["group", "other_group", "side"]
        links = links.group_by("place", *by).agg(share=pl.len() / 2 if lens == "single" else pl.lit(1.0))
        keys = links.select(by).unique().sort(by)
        links = links.join(keys.with_row_index("column"), on=by, nulls_equal=True)
        places = links["place"].to_numpy(), links["column"].to_numpy()
        members = incidence(*places, (len(classes), keys.height))
        shares = sparse.csr_array((links["share"].to_numpy(), places), members.shape)
        keys = keys.select(
            attribute=pl.lit(self.attribute),
            lens=pl.lit(lens),
            group=self.names.gather(keys["group"]),
            other_group=self.names.gather(keys["other_group"]),
            side="side",
            level=pl.lit(self.level),
        )
        if self.reference is None:
            return View(keys, members.astype(float), "overall", np.ones(len(classes), bool), shares)
        in_reference = np.isin(np.arange(len(classes)), links.filter(at_reference)["place"])
        return View(keys, members.astype(float), self.names[self.reference], in_reference, shares)

    def _both_sides(self, left: pl.DataFrame, right: pl.DataFrame, count: int) -> pl.DataFrame:
        sizes = [np.bincount(side["place"], minlength=count) for side in (left, right)]
        memberships = np.dot(*sizes)
        if memberships > MAX_MEMBERSHIPS:
            raise InputError(
                f"{self.attribute!r} puts the pairs into {memberships:,} pairs of groups, above the limit of "
                f"{MAX_MEMBERSHIPS:,}. Give --lenses single, or fewer groups for each record."
            )
        group_pairs = left.join(right.rename({"group": "other_group"}), on="place")
        if self.ordered:
            return group_pairs
        both = ("group", "other_group")
        return group_pairs.with_columns(group=pl.min_horizontal(both), other_group=pl.max_horizontal(both))


def _grouping(attribute: str, level: int, groups: pl.Series) -> Grouping:
    """Make a grouping from `groups`, which holds each record's list of group names."""
    # `list.sort` takes thirty times as long on many short lists.
    signature = groups.list.eval(pl.element().sort()).list.join("\x1f").rank("dense").cast(pl.Int64)
    members = pl.DataFrame({"signature": signature, "name": groups}).unique("signature")
    members = members.explode("name", empty_as_null=False).drop_nulls()
    names = members["name"].unique().sort()
    group = members["name"].rank("dense").cast(pl.Int64) - 1
    return Grouping(attribute, level, names, signature.to_numpy(), members.select("signature", group=group))


def everyone(records: int) -> Grouping:
    """Return a grouping whose one group holds all records, for the overall figures."""
    members = pl.DataFrame({"signature": [0], "group": [0]})
    return Grouping("", 0, pl.Series(["overall"]), np.zeros(records, np.int64), members)


def of_masks(attribute: str, masks: dict[str, np.ndarray]) -> Grouping:
    """Return a grouping with a group for each of a few masks of the records. A signature has a bit for each."""
    bits = 1 << np.arange(len(masks))
    signature = bits @ np.stack(list(masks.values()))
    held, group = np.nonzero(np.arange(2 * bits[-1])[:, None] & bits)
    return Grouping(attribute, 1, pl.Series(list(masks)), signature, pl.DataFrame({"signature": held, "group": group}))


def record_groups(column: pl.Series, by: GroupBy, separator: str | None) -> pl.Series:
    """Return each record's list of groups. No list is empty: a record without a group is in `MISSING` or `OTHER`."""
    if column.dtype == pl.List:
        groups = column.cast(pl.List(pl.String))
    elif by.keywords:
        groups = _by_keyword(as_text(column), by)
    elif separator and not column.dtype.is_numeric():
        groups = as_text(column).str.split(separator)
    else:
        groups = pl.select(pl.concat_list(_one_spelling(as_text(column)))).to_series()
    canonical = {spelling: name for name, spellings in by.aliases.items() for spelling in spellings}
    canonical = {_whole(spelling): name for spelling, name in canonical.items()} | canonical
    groups = groups.list.eval(
        pl.element().str.normalize("NFC").str.strip_chars().replace({"": None, **canonical})
    ).list.drop_nulls()
    filler = pl.when(pl.lit(column.is_not_null()) & bool(by.keywords)).then(pl.lit(OTHER)).otherwise(pl.lit(MISSING))
    known = pl.lit(groups.list.unique())
    return pl.select(pl.when(known.list.len() > 0).then(known).otherwise(pl.concat_list(filler))).to_series()


def _whole(name: str) -> str:
    return whole_numbers(pl.Series([name])).item()


def _one_spelling(text: pl.Series) -> pl.Series:
    """`1.0` is the group `1`, unless it stands among fractions and `1` does not occur."""
    whole = whole_numbers(text)
    if not whole.str.contains(r"^-?\d+[.,]\d+$").any():
        return whole
    return whole.zip_with(whole.is_in(text.unique().implode()).fill_null(False), text)


def _by_keyword(text: pl.Series, by: GroupBy) -> pl.Series:
    def holds(keyword: str) -> pl.Expr:
        # Whole words only, so that "on" is not found in "Canon"; scripts without spaces have no word edges.
        edge = [
            r"(?:^|$|[^\p{Latin}\p{Cyrillic}\p{Greek}\d])" if ord(letter) < 0x530 else ""
            for letter in (keyword[0], keyword[-1])
        ]
        literal = pl.escape_regex(keyword)
        return pl.when(pl.first().str.contains(f"(?i){edge[0]}{literal}{edge[1]}")).then(pl.lit(keyword))

    keywords = dict.fromkeys([*by.keywords, *(spelling for spellings in by.aliases.values() for spelling in spellings)])
    return text.to_frame().select(pl.concat_list(holds(keyword) for keyword in keywords if keyword)).to_series()


def _intersection(parts: list[tuple[int, pl.Series]]) -> pl.Series:
    """Return each record's combinations of one group from each part.

    An attribute that is repeated among the parts gives combinations of distinct groups.
    """
    table = pl.DataFrame({str(place): groups for place, (_, groups) in enumerate(parts)})
    names = table.columns
    rows = table.with_row_index("row")
    combined = rows
    for place, name in enumerate(names):
        combined = combined.explode(name, empty_as_null=False)
        if place and parts[place][0] == parts[place - 1][0]:
            combined = combined.filter(pl.col(names[place - 1]) < pl.col(name))
    combined = combined.group_by("row").agg(groups=pl.concat_str(names, separator=AND))
    return rows.select("row").join(combined, on="row", how="left", maintain_order="left")["groups"].fill_null([])


def make_groupings(records: pl.DataFrame, options: AuditOptions, origin: str, record_count: int) -> list[Grouping]:
    """Make a grouping for each attribute and intersection, and a second where ordered lenses keep the sides apart."""
    attributes: dict[str, pl.Series] = {}
    for by in options.groups:
        column = records[need_column(records.columns, by.column, origin, "--group")]
        if column.dtype == pl.Binary:
            raise InputError(f"{origin}: {column.name!r} holds bytes, which form no groups. Name another --group.")
        attributes[by.name or by.column] = record_groups(column, by, by.separator or options.set_separator)
    names = list(attributes)
    groups = list(attributes.values())
    groupings = []
    for level in range(1, (options.level or min(len(names), 2)) + 1):
        for chosen in combinations_with_replacement(range(len(names)), level):
            repeated = {place for place in chosen if chosen.count(place) > 1}
            if repeated and (options.level is None or any((groups[place].list.len() < 2).all() for place in repeated)):
                continue
            lists = groups[chosen[0]] if level == 1 else _intersection([(place, groups[place]) for place in chosen])
            grouping = _grouping(AND.join(names[place] for place in chosen), level, lists)
            _check_size(grouping, record_count, origin)
            if len(grouping.names):
                groupings.append(grouping)
    known = [name for grouping in groupings for name in grouping.names]
    reference = options.reference if options.reference in (None, *known) else _whole(str(options.reference))
    if reference is not None and reference not in known:
        choices = suggestion(reference, known) if known else "Name an attribute with --group."
        raise InputError(f"{origin}: --reference {options.reference!r} is not a group. {choices}")
    lenses = [
        tuple(lens for lens in dict.fromkeys(options.lenses) if lens.startswith("ordered") == kind)
        for kind in (False, True)
    ]
    return [
        replace(grouping, lenses=each, reference=grouping.names.index_of(reference) if reference else None)
        for grouping in groupings
        for each in lenses
        if each
    ]


def look_alike_notices(groupings: list[Grouping]) -> list[str]:
    """Warn of group names that differ only in letter case, width, spaces or a last full stop.

    Such names may or may not mean one group.
    """
    plain = folded(pl.first()).str.replace_all(r"\s|\.$", "")
    return [
        f"{each.attribute!r} has groups spelled nearly alike, such as {alike[0]!r}. If they are one, give them aliases."
        for each in groupings
        if each.level == 1
        for spellings in [each.names.to_frame("name").group_by(key=plain, maintain_order=True).all()]
        if (alike := [names for names in spellings["name"].to_list() if len(names) > 1])
    ]


def _check_size(grouping: Grouping, record_count: int, origin: str) -> None:
    count = len(grouping.names)
    if grouping.level == 1 and count >= 20 and count > 0.6 * record_count:
        raise InputError(
            f"{origin}: {grouping.attribute!r} has {count:,} values for {record_count:,} records, nearly one each, so "
            "it forms no groups. Name another column, or split it with --set-separator or keywords."
        )
    if count > MAX_GROUPS:
        raise InputError(
            f"{origin}: {grouping.attribute!r} has {count:,} groups, above the limit of {MAX_GROUPS:,}. Name a coarser "
            "column, merge values with aliases, or lower audit.level."
        )
