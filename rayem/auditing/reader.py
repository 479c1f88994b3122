"""An audit's files of pairs, scores and records, in the form that an evaluation reads."""

from rayem.auditing.candidates import Proposals, counted_sources, unproposed
from rayem.auditing.inputs import AuditInputs
from rayem.auditing.pair_records import PairRecords
from rayem.auditing.pair_sets import PairSet
from rayem.auditing.scored_table import evaluate_table
from rayem.datasets.entities import Truth
from rayem.datasets.formats.tables import find_column
from rayem.datasets.record_sets import RecordFiles
from rayem.datasets.records import RecordSet
from rayem.errors import InputError
from rayem.evaluation.diagnostics.leaks import shared_pairs, without_pairs
from rayem.evaluation.evaluator import Evaluator
from rayem.evaluation.findings import Findings
from rayem.evaluation.inputs import MatcherScores, ScoredSet, Test, Validation
from rayem.invocation.invocation import Invocation
from rayem.resolution.stored import stored_beside
from rayem.resolution.taught import TAUGHT
from rayem.schema import ENTITY_ID, RECORD_ID
from rayem.storage import Location
from rayem.work import Mapper

_TEST = Test("vanilla")
_SCOPES = {
    True: "{}: these are the figures of single links. --whole-table shows the clusters that they make, and which "
    "threshold to ship.",
    False: "{}: recall is only among these labelled pairs. A match that is not among them, as when blocking never "
    "proposed it, is not counted as a miss.",
}
"""What an audit of pairs does not show, by whether they are candidates."""
TUNED_ON_THE_TEST = (
    "--valid is the same as the test pairs, or has no match or no non-match beside them. So every tuned figure leaks, "
    "and no gate passes. Give other pairs."
)


class AuditReader:
    """Reads every file once. What does not fit in memory waits in `scratch`, a local folder."""

    def __init__(self, inputs: AuditInputs, invocation: Invocation, scratch: Location) -> None:
        config = invocation.config
        notices = invocation.notices
        columns = config.columns
        self._invocation = invocation
        self._config = config
        self._notices = notices
        self.records: RecordSet | None = None
        truth = None
        if inputs.records:
            files = RecordFiles(inputs.records, inputs.truth)
            self.records = files.read(columns, config.read, notices, "optional", config.group_columns)
        elif inputs.truth:
            truth = Truth.read(inputs.truth, columns, config.read)
        self.sets = {name: PairSet(self.records, bool(inputs.truth), config, scratch, notices) for name in inputs.sets}
        for name, (file, scores) in inputs.sets.items():
            self.sets[name].open(file, None if name == "train" else scores)
        sets = list(self.sets.values())
        if config.whole_table and not sets[0].are_candidates:
            raise InputError(
                f"{inputs.pairs}: --whole-table needs candidates with ids, and every record's entity. Give --records "
                "with entity ids, or --truth."
            )
        proposing = [file for each in sets for file in each.proposing]
        others = [join.scores for each in sets for join in each.joins.values() if join.scores not in proposing]
        truth = truth if all(each.pairs.has_ids for each in sets) else None
        is_by_entity = sets[0].are_candidates or not sets[0].pairs.label
        taught = stored_beside([inputs.pairs, *inputs.scores.values()], TAUGHT) if is_by_entity else []
        self._known = PairRecords(
            [each.pairs for each in sets], proposing, others, self.records, truth, config, notices, taught
        )
        self._join()
        for each in sets:
            each.say_read(self._known)
        notices.read("the audit", groups=config.group_columns or "none", sources=columns.source)
        if not inputs.truth and not columns.entity and not self.sets["test"].pairs.label:
            self._doubt_clusters_as_truth()

    def _join(self) -> None:
        judged = {name: each for name, each in self.sets.items() if name != "train"}
        any_candidates = any(each.are_candidates for each in judged.values()) and len(self._known.record_rows)
        proposals = {
            name: Proposals(self._known, each.pairs.origin, not each.are_candidates)
            for name, each in judged.items()
            if any_candidates
        }
        for name, each in self.sets.items():
            each.join(self._known, proposals.get(name))
        if self._config.whole_table:
            self._sources = counted_sources(proposals["test"], self._config, self._notices)
            return
        for name in judged:
            self.sets[name].weigh(self._known, [each for other, each in self.sets.items() if other != name])
        self._notices.add(_SCOPES[self.sets["test"].are_candidates].format(self.sets["test"].pairs.origin))
        for name, own in proposals.items():
            if not own.labelled:
                other = proposals.get("valid" if name == "test" else "test")
                self.sets[name].unlisted = unproposed(own, other, name == "test", self._config, self._notices)

    def _doubt_clusters_as_truth(self) -> None:
        """Splink names each predicted cluster after one of its records, so such clusters are likely its own output."""
        first = self.sets["test"].pairs.first
        records = self.records
        column = records.entity_column if records and records.entity_column else " and ".join(first.entity_columns)
        if "cluster_id" not in column.lower():
            return
        notice = (
            f"The truth was taken from {column!r}. Splink and dedupe write their own predictions under that name, and "
            "then the figures compare the tool with itself. Name the true entity with --entity, even if it is this one."
        )
        ids = records.directory.ids if records else first.left[RECORD_ID]
        entities = (records.table if records else first.left)[ENTITY_ID].str.replace(r"^.*-__-", "")
        own_output = find_column(first.own.columns, ["match_probability", "match_weight"]) and records
        (self._notices.doubt if own_output and entities.is_in(ids.implode()).all() else self._notices.add)(notice)

    def evaluate(self, mapper: Mapper | None) -> Findings:
        test, valid, train = (self.sets.get(name) for name in ("test", "valid", "train"))
        assert test is not None
        if self._config.whole_table:
            if not self._known.are_given:
                self._notices.add(
                    "The table is taken to hold only the records that the files mention. --records gives all."
                )
            return evaluate_table(test, self._known, self._sources, self._invocation)
        tested = {name: test.scored(place, mapper) for place, name in enumerate(test.names)}
        _sizes(test, tested[test.names[0]])
        validation: dict[str, dict[Test, Validation]] = {name: {} for name in tested}
        if valid:
            names = test.names if len(test.names) == len(valid.names) == 1 else valid.names
            if set(names) != set(tested):
                raise InputError(
                    f"--valid-scores names {sorted(names)}, but --scores names {sorted(tested)}. Use NAME=FILE."
                )
            held_out = {name: valid.scored(place, mapper) for place, name in enumerate(names)}
            held_out = self._without_test_pairs(held_out, tested[test.names[0]])
            own_matches, own_others = _sizes(valid, held_out[names[0]])
            if not own_others:
                raise InputError(
                    f"{valid.pairs.origin}: this set has no non-matches, so no threshold can be chosen on it."
                )
            ratio = self._config.audit.tune_ratio
            weight = ratio * own_matches / own_others if ratio else 1
            validation = {name: {_TEST: Validation(pairs, weight)} for name, pairs in held_out.items()}
        training = {None: train.scored(None, mapper)} if train else {}
        evaluator = Evaluator(self._known.population, self._config.audit, training, Findings(self._notices))
        matchers = [MatcherScores(name, name, {_TEST: pairs}, validation[name]) for name, pairs in tested.items()]
        return evaluator.run(matchers, with_ensemble=True)

    def _without_test_pairs(self, held_out: dict[str, ScoredSet], tested: ScoredSet) -> dict[str, ScoredSet]:
        """Return each matcher's validation pairs without those of the test, whose labels must choose no threshold."""
        population = self._known.population
        if population.records is None:
            return held_out
        first = next(iter(held_out))
        shared = shared_pairs(held_out[first], tested, population)
        if not len(shared.codes):
            return held_out
        others = {name: without_pairs(pairs, shared, population) for name, pairs in held_out.items()}
        if not all(others[first].sizes):
            self._notices.doubt(TUNED_ON_THE_TEST)
            return held_out
        origin = self.sets["valid"].pairs.origin
        self._notices.add(f"{origin}: {len(shared.codes):,} of its pairs are also test pairs, and are not tuned on.")
        return others


def _sizes(own: PairSet, pairs: ScoredSet) -> tuple[int, int]:
    matches, others = pairs.sizes
    if not matches:
        raise InputError(f"{own.pairs.origin}: this set has no matches, so there is nothing to find. Check the labels.")
    if not others and own.pairs.label and not (own.are_candidates or own.pairs.is_weighted):
        raise InputError(
            f"{own.pairs.origin}: this set has no non-matches, so no false match could be counted. If it lists every "
            "match, give it as --truth, and the other scored pairs count as non-matches."
        )
    return matches, others
