import subprocess
import sys

import numpy as np
import polars as pl
import pytest
import torch

from rayem import InputError
from rayem.comparing.quantities import amount
from rayem.matchers.base import Pairs, Records
from rayem.matchers.classic.boosted import Boosted
from rayem.matchers.classic.rules import Rules, RulesSettings
from rayem.matchers.classic.trees import Trees
from rayem.matchers.context import Context
from rayem.matchers.deep.ditto import Ditto, DittoSettings, with_domain_knowledge
from rayem.matchers.deep.gnem import Gnem, GnemSettings
from rayem.matchers.deep.networks.augmentation import augmented, summarised
from rayem.matchers.deep.networks.precision import mixed_type
from rayem.matchers.deep.networks.transformer import PairTemplate, token_ids
from rayem.matchers.deep.recurrent import HierMatcher, RecurrentSettings
from rayem.matchers.features import magellan
from rayem.matchers.features.column_kinds import describe
from rayem.matchers.stored import StoredModel, save_model
from rayem.storage import Location
from rayem.text import folded, words
from tests.matchers.tiny import WORDS, learnable, settings_for


def test_words_in_scripts_with_and_without_spaces():
    found = pl.select(words(folded(pl.lit("ＡＢ-12 连衣裙 女鞋")))).item()
    assert sorted(found) == sorted(["ab", "12", "连衣", "衣裙", "女鞋"])


def test_column_kinds():
    records = pl.DataFrame(
        {
            "a": [f"a long title that goes on and on, number {n}" for n in range(60)],
            "b": [f"name {n}" for n in range(60)],
            "c": ["x", "y"] * 30,
            "d": [f"颜色#:#红#;#货号#:#{n}" for n in range(60)],
            "e": [f"colour=red; size={n}" for n in range(60)],
            "f": range(60),
        }
    )
    assert [each.kind for each in describe(records)] == [
        "long",
        "short",
        "category",
        "name-value",
        "name-value",
        "number",
    ]


def test_amounts_are_read_from_text_with_a_unit():
    values = ["$1,299.00", "12.5 gbp", "-3", "€ 7", "12 oz", "2 for 3", "n123", "", None]
    assert amount(pl.Series(values)).to_list() == [1299, 12.5, -3, 7, 12, None, None, None, None]


def test_boosted_learns_from_prices_that_are_text():
    def pairs(seed):
        rng = np.random.default_rng(seed)
        labels, price = rng.integers(2, size=600), rng.uniform(100, 900, 600)
        other = price * np.where(labels, rng.uniform(0.9, 1.1, 600), rng.uniform(1.2, 1.4, 600))
        records = Records(pl.DataFrame({"price": [f"{each:.2f} gbp" for each in [*price, *other]]}))
        return Pairs(records, np.arange(600), 600 + np.arange(600), labels)

    matcher, test = Boosted(), pairs(2)
    matcher.fit(pairs(0), pairs(1), Context())
    assert np.mean((matcher.score(test) > 0.5) == test.labels) > 0.97


def test_boosted_is_the_same_with_the_sides_swapped():
    matcher, test = Boosted(), learnable(2)
    matcher.fit(learnable(0), learnable(1), Context())
    assert matcher.score(test) == pytest.approx(matcher.score(Pairs(test.records, test.right_rows, test.left_rows)))


def test_magellan_similarities():
    pairs = Pairs(
        Records(pl.DataFrame({"t": ["red Kettle", "red kettle xl", None], "n": [8, 10, 1]})),
        np.array([0, 0]),
        np.array([1, 2]),
    )
    expected = {
        ("t", "jaccard"): 2 / 3,
        ("t", "cosine"): 2 / 6**0.5,
        ("t", "overlap"): 1,
        ("t", "edits"): 3,
        ("t", "exact"): 0,
        ("n", "closeness"): 0.8,
    }
    found = magellan.compute(list(expected), pairs)
    assert found[0] == pytest.approx(list(expected.values()))
    assert np.isnan(found[1, :5]).all()


def test_rules_are_a_disjunction_of_conjunctions():
    records = Records(pl.DataFrame({"t": ["a b", "a b", "a c", "z"], "year": [1, 2, 1, None]}))
    pairs = Pairs(records, np.array([0, 0, 1, 0]), np.array([1, 2, 2, 3]))
    matcher = Rules(RulesSettings(rules=[["exact(t) == 1"], ["jaccard(t) > 0.3", "difference(year) < 1"]]))
    matcher.fit(pairs, pairs, Context())
    assert matcher.score(pairs).tolist() == [1, 1, 0, 0]
    with pytest.raises(InputError, match="Did you mean 'jaccard'"):
        RulesSettings.parse({"rules": [["jacard(t) > 0.5"]]}, "")
    with pytest.raises(InputError, match="no column 't'"):
        matcher.check(pl.Schema({"title": pl.String}))


def test_a_pair_is_joined_as_the_tokenizer_would(tiny_model):
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(tiny_model)
    lefts, rights = ["red kettle", "a"], ["blue tent for two", "b"]
    made = PairTemplate(tokenizer, 32).inputs(token_ids(tokenizer, lefts, 32), token_ids(tokenizer, rights, 32))
    expected = tokenizer(lefts, rights, padding=True)
    assert [made[name].int().tolist() for name in ("ids", "mask", "types")] == [
        expected[name] for name in ("input_ids", "attention_mask", "token_type_ids")
    ]
    assert tokenizer.sep_token_id not in token_ids(tokenizer, ["a [SEP] b"], 32)[0]


def test_summarisation_keeps_whole_rare_words_in_order():
    record, word_ids = [np.array([1, 5, 2, 1]), np.array([4, 1])], [np.array([0, 1, 1, 2]), np.array([0, 1])]
    assert [each.tolist() for each in summarised(record, word_ids, np.arange(6.0), 3)] == [[5, 2], [4]]


def test_each_augmentation_occurs():
    left, right, rng = [np.arange(6), np.arange(6, 8)], [np.arange(10, 16), np.arange(16, 18)], np.random.default_rng(0)
    firsts = {tuple(tuple(value.tolist()) for value in augmented(left, right, rng)[0]) for _ in range(400)}
    swap, dropped, moved = (tuple(range(10, 16)), (16, 17)), (tuple(range(6)), ()), (tuple(range(8)), ())
    assert {swap, dropped, moved, ((0, 1, 2, 3, 5), (6, 7)), (tuple(range(6)), (7, 6))} <= firsts


def test_domain_knowledge():
    tagged = pl.select(with_domain_knowledge(pl.lit("sony dsc-w800 2002.0 64GB $1,299.00"))).item()
    assert tagged == "sony ID dsc-w800 DATE 2002 QUANTITY 64 GB MONEY $1299"


@pytest.mark.parametrize("switch", ["mixda", "summarise", "domain_knowledge"])
def test_each_part_of_ditto_can_be_switched_off(tiny_model, switch):
    pairs = Pairs(
        Records(pl.DataFrame({"t": ["the " * 30 + "zebra xq-5512", "the kettle 1999"]})), np.array([0]), np.array([1])
    )

    def inputs(**settings):
        matcher = Ditto(DittoSettings(model=tiny_model, max_length=32, **settings))
        matcher.network = matcher.create(pairs)
        return matcher.examples(pairs).inputs(np.array([0]), np.random.default_rng(0))["ids"].tolist()

    assert inputs() == inputs() != inputs(**{switch: False})


def test_gnem_listens_to_the_other_candidates(tiny_model):
    matcher, test = Gnem(GnemSettings(**settings_for("gnem", tiny_model, 1))), learnable(2)
    matcher.fit(learnable(0)[:40], learnable(1)[:40], Context())
    assert abs(matcher.score(test)[0] - matcher.score(test[:1])[0]) > 1e-4


def test_fasttext_vectors_are_used_and_stored(tmp_path):
    rng, file = np.random.default_rng(0), tmp_path / "words.vec"
    file.write_text(
        f"{len(WORDS)} 12\n" + "".join(f"{word} {' '.join(map(str, rng.normal(size=12)))} \n" for word in WORDS)
    )
    matcher = HierMatcher(RecurrentSettings(fasttext=str(file), width=8, epochs=1))
    matcher.fit(learnable(0)[:40], learnable(1)[:40], Context())
    assert matcher.tokenizer.tokenize("Red redtiger") == ["red", "red", "tiger"]
    save_model(matcher, "hiermatcher", Location.of(tmp_path / "m"), {"attributes": {}, "images": None})
    file.write_bytes(b"\xba\x16O/")
    assert (
        StoredModel(Location.of(tmp_path / "m")).load().score(learnable(2)).tolist()
        == matcher.score(learnable(2)).tolist()
    )
    with pytest.raises(InputError, match="not a fastText text file"):
        matcher.check(learnable(0).records.table.schema)


def test_training_stops_early_keeps_the_best_epoch_and_resumes(tiny_model, tmp_path):
    import shutil

    settings = RecurrentSettings(model=tiny_model, width=8, epochs=20, patience=2, learning_rate=5e-3)
    train, valid = learnable(0)[:100], learnable(1)[:100]
    opposite = Pairs(valid.records, valid.left_rows, valid.right_rows, 1 - valid.labels)
    whole, resumed = HierMatcher(settings), HierMatcher(settings)
    context = Context(on_report=lambda figures, folder: shutil.copytree(folder, tmp_path / str(figures["step"])))
    whole.fit(train, opposite, context)
    best = max(context.history, key=lambda figures: figures["valid_average_precision"])
    assert len(context.history) == best["step"] + 2 < 20
    loss = torch.nn.functional.binary_cross_entropy(
        torch.tensor(whole.score(opposite)), torch.tensor(opposite.labels).double()
    )
    assert float(loss) == pytest.approx(best["valid_loss"])
    again = Context(checkpoint=tmp_path / "1")
    resumed.fit(train, opposite, again)
    assert again.history == context.history


def test_precision_follows_the_device(monkeypatch):
    assert mixed_type("auto", torch.device("cpu")) is None
    for supported, expected in ((True, torch.bfloat16), (False, torch.float16)):
        monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation, answer=supported: answer)
        assert mixed_type("auto", torch.device("cuda")) == expected
    assert mixed_type("float32", torch.device("cuda")) is None


def test_the_networks_import_on_a_bare_machine():
    code = "import sys; sys.modules.update(dict.fromkeys(['ray', 'mlflow', 'polars', 'pyarrow', 'pydantic']))\n"
    code += "from rayem.matchers.deep.networks import augmentation, graph, loop, inference, recurrent, transformer"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize("leaves", [2, 15, 256])
def test_trees_give_lightgbms_own_scores(leaves):
    import lightgbm

    rng = np.random.default_rng(leaves)
    train, test = rng.normal(size=(2, 3000, 6)).round(1).astype(np.float32)
    labels = train[:, 0] * train[:, 1] + train[:, 5] + rng.normal(size=3000) > 0
    train[:, :3][rng.random((3000, 3)) < 0.2] = test[rng.random(test.shape) < 0.2] = np.nan
    settings = {"objective": "binary", "num_leaves": leaves, "min_data_in_leaf": 2, "verbosity": -1, "num_threads": 1}
    booster = lightgbm.train(settings, lightgbm.Dataset(train, labels), 20)
    assert Trees(booster.model_to_string()).probabilities(test) == pytest.approx(booster.predict(test), abs=1e-12)
