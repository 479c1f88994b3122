"""A sweep's cascade and its two parts, on one core, beside the open-world paper's scoring loop on the same network.

python -m jobs.perf.scoring RUN
"""

import os
import sys
import time
from collections.abc import Callable
from typing import Any

os.environ["POLARS_MAX_THREADS"] = "1"

import numpy as np
import torch

from jobs.stored import Sweep, f1_at
from rayem.evaluation.accuracy.thresholds import tune
from rayem.evaluation.inputs import ScoredPairs, ScoredSet, Validation
from rayem.evaluation.options import AuditOptions
from rayem.matchers.base import Pairs, Records
from rayem.matchers.cascade_band import PASSED_ON
from rayem.matchers.columns import joined_text
from rayem.matchers.deep.cross_encoder import CrossEncoder
from rayem.matchers.stored import StoredModel

Scorer = Callable[[Pairs], np.ndarray]


def timed(score: Scorer, pairs: Pairs) -> tuple[np.ndarray, float]:
    """The scores, and the pairs per core-second, with the work on each record included."""
    fresh, started = Pairs(Records(pairs.records.table), pairs.left_rows, pairs.right_rows), time.process_time()
    return score(fresh), len(pairs) / (time.process_time() - started)


def tuned(score: Scorer, valid: Pairs, ratio: float) -> tuple[float, float]:
    """The threshold, and its F1 on validation."""
    batch = ScoredPairs(valid.left_rows, valid.right_rows, valid.labels == 1, score(valid))
    weight = ratio * batch.match.sum() / (~batch.match).sum()
    choice = tune(Validation(ScoredSet([lambda: batch]), weight), [], AuditOptions()).tuned
    return choice.threshold, 100 * choice.valid_f1


@torch.inference_mode()
def papers_loop(matcher: CrossEncoder, pairs: Pairs) -> np.ndarray:
    """Each pair tokenised anew, padded to 256, in float32 and batches of 32."""
    batches, network = [], matcher.network.eval()
    for start in range(0, len(pairs), 32):
        batch = pairs[start : start + 32]
        texts = (joined_text(side, matcher.settings.columns, 256).to_list() for side in (batch.left, batch.right))
        encoded = matcher.tokenizer(*texts, padding="max_length", truncation=True, max_length=256, return_tensors="pt")
        sides = [encoded.sequence_ids(row) for row in range(len(encoded["input_ids"]))]
        mask = encoded["attention_mask"].bool()
        types = (torch.arange(256) >= torch.tensor([[each.index(1)] for each in sides])) & mask
        batches.append(network(ids=encoded["input_ids"], mask=mask, types=types.long()).sigmoid())
    return torch.cat(batches).numpy()


def compare_encoders(sweep: Sweep, model: StoredModel, scenario: str, held: str) -> float:
    """Prints each precision's speed and F1 at 1:3. Returns the paper's loop's pairs per core-second."""
    cascade: Any = model.load()

    def variant(**settings: Any) -> CrossEncoder:
        matcher = CrossEncoder(cascade.parts["neural"].settings.model_copy(update=settings))
        with (model.folder / "files" / "neural").on_disk() as folder:
            matcher.load(folder, "cpu")
        return matcher

    exact, few = variant(int8=False, score_precision="float32"), sweep.pairs(model, scenario, 3)
    threshold = tuned(exact.score, sweep.pairs(model, held, 3), 3)[0]
    slow, baseline = timed(lambda pairs: papers_loop(exact, pairs), few)
    print(f"{len(few):,} pairs. Paper's loop: {baseline:.0f}/core-second, F1 {f1_at(threshold, slow, few.labels):.1f}")
    variants = {"float32": exact, "bf16": variant(int8=False, score_precision="bf16")}
    for name, matcher in (variants | ({"int8": variant()} if cascade.parts["neural"].settings.int8 else {})).items():
        scores, rate = timed(matcher.score, few)
        moved = np.abs(
            np.concatenate([matcher.score(few[start : start + 7]) for start in range(0, 700, 7)]) - scores[:700]
        )
        print(
            f"  {name}: {rate:,.0f} ({rate / baseline:.1f} times), F1 {f1_at(threshold, scores, few.labels):.1f};",
            end=" ",
        )
        print(f"in batches of 7 a score moves by {moved.mean():.1e} on average, and at most {moved.max():.1e}")
    return baseline


def main(sweep: Sweep) -> None:
    (model,) = sweep.models("cascade")
    cascade: Any = model.load()
    scenario, ratio = sweep.run.digest.best["scenario"], sweep.run.digest.best["test_ratio"]
    held = sweep.benchmark.validation_for(scenario)
    baseline = compare_encoders(sweep, model, scenario, held) if cascade.settings.neural == "cross-encoder" else None
    valid, test = sweep.pairs(model, held, ratio), sweep.pairs(model, scenario, ratio)
    print(f"{len(test):,} pairs at 1:{ratio:g}, with thresholds from `{held}`:")
    for name, part in (*cascade.parts.items(), ("cascade", cascade)):
        (threshold, merit), (scores, rate) = tuned(part.score, valid, ratio), timed(part.score, test)
        figures = f"F1 {f1_at(threshold, scores, test.labels):.1f}, on validation {merit:.1f}"
        print(f"  {name}: {rate:,.0f}" + (f" ({rate / baseline:.0f} times)" if baseline else "") + f", {figures}")
    print(f"  passed on: {np.mean((scores > PASSED_ON[0]) & (scores <= PASSED_ON[1])):.2%}")


if __name__ == "__main__":
    torch.set_num_threads(1)
    main(Sweep(sys.argv[1]))
