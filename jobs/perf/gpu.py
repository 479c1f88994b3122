"""Training and scoring beside the open-world paper's loop, on a machine with only torch and transformers.

It downloads nothing: the network has BERT-base's shape and random weights, and the titles are random tokens of the
paper's usual length. Without a GPU it runs on the CPU.

python -m jobs.perf.gpu [PAIRS] [LAYERS]
"""

import sys
import time
from collections.abc import Callable

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits, pad
from transformers import AutoModel, BertConfig, BertTokenizer

from rayem.matchers.context import Context
from rayem.matchers.deep.networks.examples import Inputs
from rayem.matchers.deep.networks.inference import probabilities
from rayem.matchers.deep.networks.loop import Labelled, Schedule, Trainer, epoch_batches
from rayem.matchers.deep.networks.precision import autocast
from rayem.matchers.deep.networks.transformer import CrossEncoderNetwork, PairEncoder, PairTemplate, TokenPairs
from rayem.ragged import Ragged

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
COUNT, LAYERS = map(int, [*sys.argv[1:], *["8192", "12"][len(sys.argv) - 1 :]])
RNG = np.random.default_rng(0)
VOCABULARY = {token: number for number, token in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "b"])}
TITLES = [RNG.integers(10, 20_000, length) for length in RNG.integers(20, 40, 2000)]
PAIRS = TokenPairs(
    PairTemplate(BertTokenizer(VOCABULARY), 256), Ragged.of(TITLES), *RNG.integers(2000, size=(2, COUNT))
)
LABELS, BATCHES = RNG.integers(2, size=COUNT), np.array_split(np.arange(COUNT), -(-COUNT // 32))


def network(attention: str) -> CrossEncoderNetwork:
    encoder = AutoModel.from_config(BertConfig(num_hidden_layers=LAYERS), attn_implementation=attention)
    return CrossEncoderNetwork(PairEncoder(encoder, 1, "first")).to(DEVICE)


def padded(batch: np.ndarray) -> Inputs:
    return {name: pad(each, (0, 256 - each.shape[1])).to(DEVICE) for name, each in PAIRS.inputs(batch, None).items()}


def rate(work: Callable[[], object]) -> float:
    """Pairs a second, on a second pass."""
    for _ in range(2):
        started = time.perf_counter()
        work()
        if DEVICE.type == "cuda":
            torch.cuda.synchronize()
    return COUNT / (time.perf_counter() - started)


def main() -> None:
    plain, ours = network("eager"), network("sdpa")
    optimizer = torch.optim.AdamW(plain.parameters(), 2e-5)
    trainer = Trainer(ours, Labelled(PAIRS, LABELS), Schedule(2, 32, 2e-5, 1), Context(device=str(DEVICE)))

    def train_plainly() -> None:
        for batch in BATCHES:
            labels = torch.tensor(LABELS[batch], dtype=torch.float32, device=DEVICE)
            binary_cross_entropy_with_logits(plain(**padded(batch)), labels).backward()
            optimizer.step()
            optimizer.zero_grad()

    def train() -> None:
        trainer.steps(epoch_batches(PAIRS.lengths, 32, RNG), RNG)

    @torch.inference_mode()
    def score_plainly() -> None:
        for batch in BATCHES:
            plain.eval()(**padded(batch)).sigmoid().cpu()

    def score() -> None:
        with autocast("auto", DEVICE):
            probabilities(ours, PAIRS, COUNT, 256, DEVICE)

    print(torch.cuda.get_device_name() if DEVICE.type == "cuda" else "CPU")
    for name, works in (("Training", (train_plainly, train)), ("Scoring", (score_plainly, score))):
        slow, quick = map(rate, works)
        print(f"{name}: {quick:,.0f} pairs a second against the paper's {slow:,.0f}, or {quick / slow:.1f} times")


if __name__ == "__main__":
    main()
