from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import average_precision_score

from rayem import InputError
from rayem.datasets.pictures import Pictures
from rayem.matchers.base import Records
from rayem.matchers.classic.boosted import Boosted, BoostedSettings
from rayem.matchers.context import Context
from rayem.matchers.deep.visual import Multimodal, MultimodalSettings, Visual, VisualSettings
from rayem.matchers.encoders import Encoder, cosines
from tests.matchers.tiny import learnable, settings_for


def test_a_head_that_memorises_is_never_kept_over_the_cosine(tiny_vision_model):
    train, valid = learnable(0), learnable(1)
    misleading = replace(train, known_labels=1 - train.labels)
    matcher, context = Visual(VisualSettings(picture_model=tiny_vision_model, learning_rate=0.01)), Context()
    matcher.fit(misleading, valid, context)
    plain = cosines(matcher.vectors(valid.records), valid.left_rows, valid.right_rows)
    floor = average_precision_score(valid.labels, plain) - 1e-6
    start, *_, last = (figures["valid_average_precision"] for figures in context.history)
    assert last < start - 0.01
    assert average_precision_score(valid.labels, matcher.score(valid)) >= max(floor, start - 1e-6)


@pytest.mark.slow
def test_multimodal_falls_back_on_the_text(tiny_model, tiny_vision_model):
    matcher = Multimodal(MultimodalSettings(**settings_for("multimodal", tiny_model, 3, tiny_vision_model)))
    train, valid, test = (learnable(seed) for seed in range(3))
    matcher.fit(train, valid, Context())
    blind = replace(test, records=Records(test.records.table, Pictures(pl.Series([None] * 240, dtype=pl.Binary))))
    assert average_precision_score(test.labels, matcher.score(blind)) > 0.85
    assert np.abs(matcher.score(blind) - matcher.score(test)).max() > 0.01


def test_boosted_can_take_picture_similarity(tiny_vision_model):
    def textless(pairs):
        return replace(pairs, records=Records(pl.DataFrame({"t": ["same"] * 240}), pairs.records.pictures))

    train, valid, test = (textless(learnable(seed)) for seed in range(3))
    found = []
    for model in (None, tiny_vision_model):
        matcher = Boosted(BoostedSettings(picture_model=model))
        matcher.fit(train, valid, Context())
        found.append(average_precision_score(test.labels, matcher.score(test)))
    assert found == [pytest.approx(1 / 3), pytest.approx(1, abs=0.25)]


def test_a_vit_gives_its_first_token_and_not_its_untrained_pooler(tmp_path):
    from transformers import ViTConfig, ViTForImageClassification, ViTImageProcessor

    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    ViTForImageClassification(ViTConfig(image_size=32, **sizes)).save_pretrained(tmp_path)
    ViTImageProcessor(size={"height": 32, "width": 32}).save_pretrained(tmp_path)
    first, second = (Encoder(str(tmp_path)).load().embed(learnable(0).records.pictures.decoded, 2) for _ in range(2))
    assert first.shape == (2, 8)
    assert first.tolist() == second.tolist()

    pinned = Encoder(str(tmp_path)).pinned()
    ViTImageProcessor(size={"height": 32, "width": 32}, do_normalize=False).save_pretrained(tmp_path)
    with pytest.raises(InputError, match="has changed since training"):
        pinned.pinned()
