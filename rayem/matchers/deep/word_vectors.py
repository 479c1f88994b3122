"""Frozen word vectors for the recurrent matchers: from a fastText file, or a transformer's token embeddings."""

import gzip
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from rayem.errors import InputError


def _lines(file: Path) -> Any:
    return (gzip.open if file.suffix == ".gz" else open)(file, "rt", encoding="utf-8", newline="\n")


def fasttext_width(file: Path) -> int:
    """Read the vectors' dimension from a fastText text file's first line. Raise `InputError` for any other file."""
    try:
        with _lines(file) as lines:
            _, width = map(int, lines.readline(100).split())
    except (OSError, ValueError) as error:
        raise InputError(
            f"{file}: not a fastText text file ({error}). Give the .vec or .vec.gz, whose first line has the number of "
            "words and their width; a .bin is not read."
        ) from None
    return int(width)


def from_fasttext(file: Path, most: int) -> tuple[Any, np.ndarray]:
    """Return a tokenizer and the vectors for the `most` commonest words of a fastText file, lower-cased.

    Any other word is spelled from known words and letters, as WordPiece does.
    """
    from tokenizers import Tokenizer, models, normalizers, pre_tokenizers
    from transformers import PreTrainedTokenizerFast

    width = fasttext_width(file)
    known: dict[str, np.ndarray] = {"[UNK]": np.zeros(width, np.float32)}
    with _lines(file) as lines:
        for number, line in enumerate(islice(lines, 1, most + 1), start=2):
            word, *values = line.rstrip().split(" ")
            if len(values) != width:
                raise InputError(f"{file}: line {number} has {len(values)} numbers, not {width}. Get the file again.")
            known.setdefault(word.lower(), np.array(values, np.float32))
    rng = np.random.default_rng(0)
    scale = np.std(list(islice(known.values(), 1000)))
    for letter in sorted({*"".join(known), *map(chr, range(33, 127))}):
        known.setdefault(letter, rng.normal(0, scale, width).astype(np.float32))
    tokenizer = Tokenizer(
        models.WordPiece(
            {word: place for place, word in enumerate(known)}, unk_token="[UNK]", continuing_subword_prefix=""
        )
    )
    tokenizer.normalizer = normalizers.BertNormalizer(strip_accents=False)
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, unk_token="[UNK]"), np.stack(list(known.values()))


def from_transformer(model: str, revision: str | None) -> tuple[Any, np.ndarray]:
    """Return a Hugging Face model's tokenizer and its token embeddings."""
    from transformers import AutoModel, AutoTokenizer

    embeddings = AutoModel.from_pretrained(model, revision=revision).get_input_embeddings()
    return AutoTokenizer.from_pretrained(model, revision=revision), embeddings.weight.detach().float().numpy()


def standardised(vectors: np.ndarray) -> np.ndarray:
    """Centre the vectors and give them all one length, so that one learning rate suits vectors from any source.

    The result is in half precision.
    """
    vectors = vectors - vectors.mean(axis=0)
    lengths = np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
    return np.asarray(vectors / lengths * np.sqrt(vectors.shape[1]) / 2, np.float16)
