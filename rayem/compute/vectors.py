"""Embed each distinct picture or text once. A frozen encoder's vectors are cached by content, for every later run."""

import hashlib
import uuid
from functools import partial

import polars as pl

from rayem.compute.compute import Compute, Work
from rayem.datasets.pictures import Pictures
from rayem.keys import encoder_key
from rayem.matchers.base import Needs
from rayem.matchers.encoders import Content, Embedder, Encoder, TextEncoder
from rayem.storage import Location, cache_folder

_PER_TASK = {"Pictures": 128, "Texts": 1024}


def _embedded(embed: Embedder, part: tuple[pl.Series, Content]) -> pl.DataFrame:
    return pl.DataFrame({"checksum": part[0], "vector": embed(part[1])})


def vectors_of(content: Content, checksums: pl.Series, encoder: Encoder, compute: Compute) -> pl.DataFrame:
    """A `vector` for each row of the content. It is null where the row has no checksum."""
    rows = checksums.alias("checksum").to_frame().with_row_index("row")
    cache = Location.of(cache_folder() / "vectors" / encoder_key(encoder)) if encoder.frozen else None
    wanted = rows.drop_nulls("checksum").unique("checksum", keep="first", maintain_order=True)
    vectors = [
        file.read_table().join(wanted, on="checksum", how="semi") for file in (cache.children() if cache else [])
    ]
    todo = wanted.join(pl.concat(vectors), on="checksum", how="anti", maintain_order="left") if vectors else wanted
    kind = "Texts" if isinstance(encoder, TextEncoder) else "Pictures"
    compute.terminal.say(f"{kind}: {wanted.height - todo.height:,} have vectors already, {todo.height:,} do not.")
    parts = [(part["checksum"], content[part["row"].to_numpy()]) for part in todo.iter_slices(_PER_TASK[kind])]
    work = Work.EMBEDDING_TEXTS if isinstance(encoder, TextEncoder) else Work.EMBEDDING_PICTURES
    needed = {"The pictures' folder": content.folder} if isinstance(content, Pictures) else {}
    if encoder.frozen and compute.on_ray(work, todo.height):
        compute.check_shipped("The pretrained model", encoder.model)
    mapper, device = compute.scorers(work, todo.height, Needs(gpu=True, gigabytes=1.2), needed)
    for part in mapper(partial(_embedded, Embedder(encoder, device)), parts, f"Embedding {kind.lower()}"):
        vectors.append(part)
        if cache:
            (cache / f"{uuid.uuid4().hex}.parquet").write_table(part)
    return rows.join(pl.concat(vectors).unique("checksum"), on="checksum", how="left", maintain_order="left")[
        ["vector"]
    ]


def text_vectors(records: pl.DataFrame, encoder: TextEncoder, compute: Compute) -> pl.DataFrame:
    checksums = pl.Series([hashlib.sha256(text.encode()).hexdigest()[:32] for text in encoder.texts(records)])
    return vectors_of(records, checksums, encoder, compute)
