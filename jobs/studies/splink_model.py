"""A Splink model with typical settings for the table `people`. It is trained without labels.

python -m jobs.studies.splink_model RECORDS OUT
"""

import sys
from pathlib import Path

import polars as pl
import splink.comparison_library as compare
from splink import DuckDBAPI, Linker, SettingsCreator, block_on

THRESHOLD = 0.8


def trained(records: pl.DataFrame) -> Linker:
    comparisons = [
        compare.NameComparison("first_name"),
        compare.NameComparison("surname"),
        compare.DateOfBirthComparison("dob", input_is_string=True),
        compare.PostcodeComparison("postcode_fake"),
        *(
            compare.ExactMatch(name).configure(term_frequency_adjustments=True)
            for name in ("birth_place", "occupation")
        ),
    ]
    rules = [("first_name", "surname"), ("surname", "dob"), ("first_name", "dob"), ("postcode_fake", "first_name")]
    rules += [("postcode_fake", "surname"), ("dob", "birth_place")]
    settings = SettingsCreator("dedupe_only", [*comparisons], [block_on(*rule) for rule in rules])
    linker = Linker([DuckDBAPI().register(records.to_arrow())], settings)
    linker.training.estimate_probability_two_random_records_match(
        [block_on("first_name", "surname", "dob")], recall=0.4
    )
    linker.training.estimate_u_using_random_sampling(max_pairs=5e6, seed=0)
    for rule in (("first_name", "surname"), ("dob",)):
        linker.training.estimate_parameters_using_expectation_maximisation(
            block_on(*rule), estimate_without_term_frequencies=True
        )
    return linker


def resolve(records: pl.DataFrame, out: Path) -> None:
    """Train, predict and cluster. `out` gets predictions.parquet and clusters.parquet."""
    linker = trained(records)
    predictions = linker.inference.predict()
    out.mkdir(parents=True, exist_ok=True)
    predictions.to_parquet(str(out / "predictions.parquet"), overwrite=True)
    clusters = linker.clustering.cluster_pairwise_predictions_at_threshold(predictions, THRESHOLD)
    clusters.to_parquet(str(out / "clusters.parquet"), overwrite=True)


if __name__ == "__main__":
    resolve(pl.read_parquet(sys.argv[1]).drop("cluster"), Path(sys.argv[2]))
