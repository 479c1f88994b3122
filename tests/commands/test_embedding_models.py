"""The kinds of embedding model: with prompts, static, with code of their own, and in a folder that is copied."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from huggingface_hub.errors import EntryNotFoundError
from safetensors.torch import save_file
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import StaticEmbedding
from transformers import AutoModel, AutoTokenizer

import rayem
from rayem.datasets.generators.demo import generate_demo
from rayem.matchers.context import Context
from rayem.matchers.encoders import Encoder, TextEncoder
from rayem.matchers.hub import Pretrained
from rayem.matchers.registry import configured, matcher_class
from rayem.matchers.remote_code import loading_options, own_classes
from rayem.matchers.sentence_models import expected_prefix
from rayem.resolution.recipe import Blocker
from rayem.storage import Location
from rayem.training.configured import ConfiguredMatcher
from tests.matchers.tiny import learnable

PAIRS = learnable(0)[:60]
RECORDS = generate_demo(600)
TEXTS = ["red river stone", "piano"]
FEW = {"matches": 10, "train_matches": 20, "test_ratios": 3, "scenarios": "open"}
OWN_CODE = """
from transformers import BertConfig, BertModel

class OwnConfig(BertConfig):
    model_type = "own"

class OwnModel(BertModel):
    config_class = OwnConfig
"""


def checked(name, **settings):
    return ConfiguredMatcher(name, configured(matcher_class(name), settings, name)).checked(PAIRS.records.table.schema)


def edit(file, **entries):
    file.write_text(json.dumps((json.loads(file.read_text()) if file.exists() else {}) | entries))


def scores_before_and_after_storing(matcher, folder):
    matcher.fit(PAIRS, PAIRS, Context())
    folder.mkdir()
    matcher.save(folder)
    loaded = type(matcher)(matcher.settings)
    loaded.load(folder, "cpu")
    return matcher.score(PAIRS), loaded.score(PAIRS)


@pytest.fixture
def prompted(tiny_model, tmp_path):
    """Its mean leaves out the prompt's tokens, so it matters where the prompt ends."""
    model = SentenceTransformer(tiny_model, prompts={"STS": "tiger horse "})
    model.set_pooling_include_prompt(False)
    model.save(str(tmp_path / "prompted"), create_model_card=False)
    return tmp_path / "prompted"


@pytest.mark.parametrize("default", ["STS", None])
def test_training_and_scoring_both_give_a_model_its_default_or_named_prompt(prompted, default):
    edit(prompted / "config_sentence_transformers.json", default_prompt_name=default)
    network = checked("embedding", model=str(prompted)).matcher.encoder.load().eval()
    expected = SentenceTransformer(str(prompted)).encode(TEXTS, prompt_name="STS", normalize_embeddings=True)
    assert network.embed(TEXTS) == pytest.approx(expected, abs=1e-5)
    assert network(network.tokens(TEXTS)).detach().numpy() == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("name", "prompts", "prefix"),
    [
        ("model", {"query": "q: ", "document": "d: ", "text-matching": "m: "}, "m: "),
        ("model", {"query": "q: ", "passage": "p: "}, "q: "),
        ("model", {"query": "Search the web for: ", "document": ""}, ""),
        ("multilingual-e5-large", {}, "query: "),
        ("multilingual-e5-large-instruct", {}, ""),
    ],
)
def test_the_prefix_is_the_one_for_comparing_two_texts(name, prompts, prefix, tmp_path):
    (tmp_path / name).mkdir()
    edit(tmp_path / name / "config_sentence_transformers.json", prompts=prompts)
    assert expected_prefix(Pretrained(str(tmp_path / name))) == prefix


def test_e5_gets_its_prefix_in_every_use_but_not_in_a_model_that_was_stored_without(tiny_model, tmp_path):
    e5 = shutil.copytree(tiny_model, tmp_path / "copy")
    (e5 / "README.md").write_text('- Use "query: " prefix for symmetric tasks such as semantic similarity.')
    e5 = str(e5)
    assert checked("embedding", model=e5).matcher.settings.prefix == "query: "
    assert checked("embedding", model=e5, prefix="").matcher.settings.prefix == ""
    assert checked("boosted", text_model=e5).matcher.encoder.prefix == "query: "

    pairs = rayem.candidates(RECORDS[:40], text="title", text_model=e5, neighbours=1)
    titles = dict(RECORDS["record_id", "title"].rows())
    model = SentenceTransformer(e5)
    left, right = (model.encode([f"query: {titles[each]}" for each in side]) for side in pairs["left_id", "right_id"])
    cosines = np.diag(model.similarity(left, right).numpy())
    assert pairs["similarity"].to_numpy() == pytest.approx(cosines, abs=1e-4)

    plain = model.encode(TEXTS, normalize_embeddings=True)
    earlier = configured(matcher_class("boosted"), {"text_model": e5}, "").encoder
    for encoder in (earlier, Blocker(attributes=(), text_model=e5).text_encoder):
        assert encoder.pinned().load().embed(TEXTS) == pytest.approx(plain, abs=1e-5)


def test_a_fine_tuned_folder_keeps_the_prefix_that_it_was_trained_with(tiny_model, tmp_path):
    encoder = TextEncoder(tiny_model, prefix="shop: ")
    encoder.save(encoder.load(), tmp_path)
    assert TextEncoder(str(tmp_path / "text-encoder")).checked().prefix == "shop: "


@pytest.fixture(params=["sentence-transformers", "model2vec"])
def static(request, tiny_model, tmp_path):
    """The first has no config.json, and the second has one that transformers does not know."""
    vectors = AutoModel.from_pretrained(tiny_model).get_input_embeddings().weight.detach()
    folder = tmp_path / "static"
    layer = StaticEmbedding(AutoTokenizer.from_pretrained(tiny_model), vectors)
    SentenceTransformer(modules=[layer]).save(str(folder), create_model_card=False)
    if request.param == "model2vec":
        save_file({"embeddings": vectors}, folder / "model.safetensors")
        (folder / "config_sentence_transformers.json").unlink()
        edit(folder / "config.json", model_type="model2vec", normalize=True)
        module = {"idx": 0, "name": "0", "path": ".", "type": "sentence_transformers.models.StaticEmbedding"}
        (folder / "modules.json").write_text(json.dumps([module]))
    return str(folder)


def test_a_static_model_blocks_and_matches_even_records_without_text(static, tmp_path):
    records = RECORDS[:50].with_columns(title=pl.when(pl.int_range(pl.len()) > 1).then("title"))
    pairs = rayem.candidates(records, text="title", text_model=static, neighbours=1)
    assert 0.5 < pairs["similarity"].max() <= 1.001
    assert pairs["similarity"].is_finite().all()
    for number, settings in enumerate([{}, {"fine_tune": True, "epochs": 1}]):
        matcher = checked("embedding", model=static, columns="name", **settings).matcher
        before, after = scores_before_and_after_storing(matcher, tmp_path / str(number))
        assert after == pytest.approx(before, abs=1e-5)
        assert after[PAIRS.labels == 1].mean() > after[PAIRS.labels == 0].mean() + 0.3
    assert matcher.settings.learning_rate == 0.1
    assert checked("embedding", model=static, learning_rate=1e-4).matcher.settings.learning_rate == 1e-4
    with pytest.raises(rayem.InputError, match="is a static embedding model"):
        checked("cross-encoder", model=static)


def test_a_static_model_on_the_hub_is_pinned_with_or_without_a_config(static, monkeypatch):
    def download(model, name, revision):
        if not (Path(static) / name).exists():
            raise EntryNotFoundError(name)
        return f"{static}/{name}"

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    assert TextEncoder("maker/static").checked().as_settings == {"text_revision": "static", "text_prefix": ""}


@pytest.fixture
def with_code(tiny_model, tmp_path, monkeypatch):
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules"))
    monkeypatch.syspath_prepend(tmp_path / "modules")
    monkeypatch.delenv("RAYEM_TRUSTED_MODELS", raising=False)
    folder = shutil.copytree(tiny_model, tmp_path / "with_code")
    (folder / "own.py").write_text(OWN_CODE)
    edit(
        folder / "config.json", model_type="own", auto_map={"AutoConfig": "own.OwnConfig", "AutoModel": "own.OwnModel"}
    )
    return folder


def test_a_model_with_its_own_code_is_refused_before_any_work(with_code, tmp_path):
    model = str(with_code)
    advice = f'RAYEM_TRUSTED_MODELS="folder@{Location.of(model).checksum()}"'
    for name, setting in (("embedding", "model"), ("cross-encoder", "model"), ("boosted", "text_model")):
        with pytest.raises(rayem.InputError, match=advice):
            rayem.sweep(
                data=RECORDS, matchers=[{"name": name, "settings": {setting: model}}], out=tmp_path / "run", **FEW
            )
    with pytest.raises(rayem.InputError, match=advice):
        rayem.candidates(RECORDS, text_model=model)
    for check in (lambda: checked("deepmatcher", model=model), Encoder(model).checked):
        with pytest.raises(rayem.InputError, match="does not run for"):
            check()
    assert not (tmp_path / "run").exists()
    assert not (tmp_path / "modules").exists()


@pytest.mark.parametrize(("name", "settings"), [("embedding", {"fine_tune": True}), ("cross-encoder", {})])
def test_allowed_code_trains_and_scores_only_while_it_is_allowed(name, settings, with_code, tmp_path, monkeypatch):
    monkeypatch.setenv("RAYEM_TRUSTED_MODELS", f"folder@{Location.of(with_code).checksum()}")
    matcher = checked(name, model=str(with_code), epochs=1, **settings).matcher
    before, after = scores_before_and_after_storing(matcher, tmp_path / "files")
    assert after == pytest.approx(before, abs=1e-5)
    assert any(type(module).__name__ == "OwnModel" for module in matcher.network.modules())
    assert not list((tmp_path / "files").rglob("*.py"))
    (with_code / "own.py").write_text(OWN_CODE + "# changed\n")
    with pytest.raises(rayem.InputError, match="not allowed"):
        type(matcher)(matcher.settings).load(tmp_path / "files", "cpu")


def test_code_on_the_hub_is_allowed_by_the_commit_of_each_repository(tmp_path, monkeypatch):
    old, new, code = "a" * 40, "b" * 40, "c" * 40
    heads = {"maker/model": new, "maker/code": code}

    def download(model, name, revision):
        if name != "config.json":
            raise EntryNotFoundError(name)
        folder = tmp_path / (heads[model] if revision in (None, "main") else revision)
        folder.mkdir(exist_ok=True)
        edit(folder / name, auto_map={"AutoModel": "maker/code--own.OwnModel"})
        return str(folder / name)

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    monkeypatch.setenv("RAYEM_TRUSTED_MODELS", f"maker/model@{old} maker/code@{code}")
    assert loading_options(Pretrained("maker/model")) == {"revision": old, "trust_remote_code": True}
    with pytest.raises(rayem.InputError, match=f"maker/model@{new} maker/code@{code}"):
        loading_options(Pretrained("maker/model", new))
    heads["maker/code"] = "d" * 40
    with pytest.raises(rayem.InputError, match="maker/code@ddd"):
        loading_options(Pretrained("maker/model"))
    monkeypatch.setenv("RAYEM_TRUSTED_MODELS", "maker/model@main")
    with pytest.raises(rayem.InputError, match="whole hash"):
        loading_options(Pretrained("maker/model"))


def test_code_that_a_library_has_taken_in_is_not_needed(tmp_path):
    edit(tmp_path / "config.json", auto_map={"AutoConfig": "configuration_phi3.Phi3Config"})
    assert own_classes(Pretrained(str(tmp_path))) == []
    (tmp_path / "modules.json").write_text(json.dumps([{"path": "", "type": "custom_st.Transformer"}]))
    assert own_classes(Pretrained(str(tmp_path))) == ["custom_st.Transformer"]


def test_an_identical_copy_of_a_folder_has_the_same_key(tiny_model, tmp_path, monkeypatch):
    shutil.copytree(tiny_model, tmp_path / "copy")
    monkeypatch.chdir(tmp_path)
    for name, settings in (
        ("embedding", lambda model: {"model": model, "fine_tune": True}),
        ("cross-encoder", lambda model: {"model": model}),
        ("cascade", lambda model: {"neural_settings": {"model": model}}),
    ):
        assert checked(name, **settings(tiny_model)).key == checked(name, **settings("copy")).key


def test_a_moved_folder_is_not_embedded_or_trained_again(tiny_model, tmp_path, tracking_uri, capfd):
    def sweep(model):
        matchers = [{"name": "boosted", "settings": {"text_model": str(model), "trees": 5}}]
        flags = {"whole_table": True, "neighbours": 3, "second_stage": False, "tracking_uri": tracking_uri}
        return rayem.sweep(
            data=RECORDS, text="title", matchers=matchers, text_model=model, out=tmp_path / "run", **flags
        )

    first = sweep(shutil.copytree(tiny_model, tmp_path / "here")).results["trial"][0]
    capfd.readouterr()
    moved = (tmp_path / "here").rename(tmp_path / "there")
    assert sweep(moved).results["trial"][0] == first
    assert rayem.resolve(tmp_path / "run" / "models" / first, RECORDS.drop("entity_id")).height == RECORDS.height
    told = capfd.readouterr().err
    assert "Training ..." not in told
    assert set(re.findall(r"(\d+) do not", told)) == {"0"}
