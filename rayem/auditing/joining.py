"""Give each pair its score from another file: by ids wherever both files have some, and only otherwise by position."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import polars as pl

from rayem.auditing.pair_files import ROW_NUMBERS, PairFile
from rayem.datasets.formats.in_memory import INDEX
from rayem.datasets.formats.parts import has_an_order
from rayem.datasets.formats.tables import NO_HEADER
from rayem.datasets.pairs import DECISION_NAMES, SCORE_NAMES
from rayem.errors import InputError
from rayem.notices import Notices
from rayem.storage import Location
from rayem.storage.spill import in_parts

_USE_IDS = "Give both files left_id and right_id, or name theirs with --left-id and --right-id (columns.left_id)."
_IN_WORDS = {
    "pair": "by the records' ids",
    "pair_id": "by pair id",
    "index": "by the unnamed index",
    "row": "row for row",
}


@dataclass(frozen=True)
class Join:
    pairs: PairFile
    scores: PairFile
    key: str
    """The column of both files' chunks that they are joined by."""
    shift: int = 0
    """The rows at the top of the scores that turned out to be a header."""

    @classmethod
    def of(cls, pairs: PairFile, scores: PairFile) -> "Join":
        if pairs.has_ids and scores.has_ids:
            return cls(pairs, scores, "pair")
        if scores.ids_are_pair_id or (pairs.pair_id and scores.pair_id and not pairs.ids_are_pair_id):
            return cls(pairs, scores, "pair_id")
        if _index_joins(pairs, scores):
            return cls(pairs, scores, "index")
        # pandas calls a lone column 0.
        own = scores.first.own
        shift = int(own.columns == [NO_HEADER] and own[0, 0] == "0" and scores.height == pairs.height + 1)
        _check_row_for_row(pairs, scores, scores.height - shift)
        return cls(pairs, scores, "row", shift)

    def __str__(self) -> str:
        return f"to {self.pairs.origin}, {_IN_WORDS[self.key]}"

    def scored(
        self,
        pairs: Iterable[pl.DataFrame],
        scores: Iterable[pl.DataFrame],
        name: str,
        scratch: Location,
        notices: Notices,
    ) -> Iterator[pl.DataFrame]:
        """The chunks of `pairs` with the column `name`. It is null for a pair that the scores leave out."""
        missing = extra = 0
        keys = ["pair", "ordered"] if self.key == "pair" else [self.key]
        given = (chunk.with_columns(pl.col("row") - self.shift).select(*{*keys, "row", "score"}) for chunk in scores)
        for own, theirs in in_parts([pairs, given], self.pairs.height + self.scores.height, self.key, scratch):
            theirs = theirs.filter(pl.col("row") > 0)
            joined = own.with_columns(self._scores(own, theirs, keys).alias(name))
            missing += joined[name].null_count()
            extra += theirs.join(own, on=self.key, how="anti")[self.key].n_unique()
            yield joined
        origin = self.scores.origin
        wanted = self.pairs.origin
        if missing == self.pairs.chunks.height:
            example = [side[0, 0] for side in (self.scores.first.left, self.scores.first.right) if side.width]
            such = f", such as {example}," if example else ""
            raise InputError(f"{origin}: none of its ids{such} is a pair of {wanted}.")
        if missing:
            notices.add(
                f"{origin}: {missing:,} pairs have no score. They count as never proposed, so a match is a miss."
            )
        if extra and not self.pairs.is_weighted:
            notices.add(
                f"{origin}: {extra:,} scored pairs are not in {wanted}, so they have no label and are left out. If "
                "that file lists every match, give its matches as --truth, and these count as non-matches."
            )

    def _scores(self, own: pl.DataFrame, theirs: pl.DataFrame, keys: list[str]) -> pl.Series:
        """A pair takes the score of its own order first, and otherwise that of its mirror image."""
        exact = keys[-1]
        theirs = theirs.sort("row")

        def by(key: str) -> pl.Series:
            return own[[key]].join(
                theirs.unique(key, keep="first")[[key, "score"]], on=key, how="left", maintain_order="left"
            )["score"]

        scores = by(exact)
        if exact != self.key and scores.has_nulls():
            scores = scores.fill_null(by(self.key))
        repeats = theirs.filter(pl.col(exact).is_duplicated())
        if not (clashes := repeats.filter(pl.col("score").n_unique().over(exact) > 1).sort(exact, "row")).height:
            return scores
        # A pair that both files repeat equally often takes its scores in turn.
        wanted = own.with_row_index("place").join(clashes, on=exact, how="semi").sort(exact, "row")
        if not wanted[exact].equals(clashes[exact]):
            raise InputError(
                f"{self.scores.origin}: some pairs have two different scores, such as that in rows "
                f"{clashes['row'][0]:,} and {clashes['row'][1]:,}. Keep one."
            )
        return scores.scatter(wanted["place"], clashes["score"])


def _index_joins(pairs: PairFile, scores: PairFile) -> bool:
    """Whether the scores' index says which pair each is for. One that only numbers the rows does not."""
    own, theirs = pairs.checksums.get(INDEX), scores.checksums.get(INDEX)
    if theirs is None or own == theirs:
        return False
    numbering = [scores.checksums[name] for name in ROW_NUMBERS]
    if own and theirs not in numbering:
        return True
    if own.values == theirs.values if own else theirs not in numbering and theirs.values in dict(numbering):
        raise InputError(
            f"{scores.origin}: its index and the rows of {pairs.origin} are in different orders, so the scores may "
            f"belong to the pairs by index or by position. {_USE_IDS} Or leave the index out."
        )
    return False


def _check_row_for_row(pairs: PairFile, scores: PairFile, height: int) -> None:
    if height != pairs.height:
        raise InputError(
            f"{scores.origin}: it has {height:,} rows and {pairs.origin} has {pairs.height:,}, so they cannot be read "
            f"row for row. Give a score for every pair. {_USE_IDS}"
        )
    for each in (pairs, scores):
        if isinstance(each.file, Location) and not has_an_order(each.file):
            raise InputError(f"{each.origin}: its parts have no order, so they cannot be read row for row. {_USE_IDS}")
    assert scores.score is not None
    shared = pairs.checksums.keys() & scores.checksums.keys() - {
        scores.score.name.lower(),
        *SCORE_NAMES,
        *DECISION_NAMES,
        "match",
    }
    for name in sorted(shared):
        own, theirs = pairs.checksums[name], scores.checksums[name]
        if own.values == theirs.values and own.order != theirs.order:
            raise InputError(
                f"{scores.origin}: the column {name!r}, which {pairs.origin} has too, disagrees row for row: it has "
                f"the same values in another order. {_USE_IDS}"
            )
