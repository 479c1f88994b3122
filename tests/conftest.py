import gc
import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def pytest_configure():
    """The settings of scripts/offline.sh, so that the tests stay on this machine however pytest is started."""
    script = subprocess.run(["sh", "-c", ". scripts/offline.sh && env -0"], cwd=ROOT, capture_output=True, check=True)
    os.environ.update(
        line.split("=", 1) for line in script.stdout.decode().split("\0") if "=" in line and not line.startswith("PWD=")
    )
    if "PYTEST_XDIST_WORKER" in os.environ:
        # Threads that spin while they wait would take the core from the other test process.
        os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", POLARS_MAX_THREADS="1")
        # Ray's workers would give way to the other test process, and hold up their own test.
        os.environ.update(RAY_worker_niceness="0")
    # No test reads Ray's metrics, and gathering them would keep a part of a core busy on each node.
    os.environ.update(RAY_enable_metrics_collection="0", REPORTER_UPDATE_INTERVAL_MS="30000")
    # The tests start hundreds of processes, and without stored bytecode each would compile all that it imports.
    for name in ("RAY_ADDRESS", "MLFLOW_TRACKING_URI", "PYTHONDONTWRITEBYTECODE"):
        os.environ.pop(name, None)
    paths = [os.environ.get("PYTHONPATH"), str(ROOT / "tests" / "startup")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a cluster go to one test process, and start first, as they take longest. The rest go by file."""
    for item in items:
        if item.path.parent in (ROOT / "tests" / "cluster", ROOT / "tests" / "release"):
            item.add_marker(pytest.mark.slow)
        if uses_cluster(item):
            item.add_marker(pytest.mark.xdist_group("cluster"))
    items.sort(key=lambda item: item.get_closest_marker("xdist_group") is None)
    for item in items:
        if item.get_closest_marker("xdist_group") is None:
            item.add_marker(pytest.mark.xdist_group(f"{item.path.parent.name}-{item.path.stem}"))


def uses_cluster(item):
    return "cluster" in getattr(item, "fixturenames", ())


def pytest_collection_finish():
    """The libraries are imported by now. Their millions of objects would slow every garbage collection."""
    gc.freeze()


def keep_in_this_process(patch):
    patch.setattr("rayem.compute.compute.Compute.on_ray", lambda *_: False)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """A test's sweeps run in this process, unless it asks for `cluster` or is marked `own_ray`.

    This is a hook, and no fixture, so that it also holds for the shared fixtures that the test sets up.
    """
    with pytest.MonkeyPatch.context() as patch:
        if not uses_cluster(item) and not item.get_closest_marker("own_ray"):
            keep_in_this_process(patch)
        return (yield)


def pytest_runtest_teardown(item):
    """The shared Ray ends with its last test. It is never quite idle, and later tests may start one of their own."""
    if uses_cluster(item) and item is list(filter(uses_cluster, item.session.items))[-1]:
        import ray

        ray.shutdown()


@pytest.fixture
def without_ray(monkeypatch):
    """For a test that goes on in this process, from what its shared fixtures made on the cluster."""
    keep_in_this_process(monkeypatch)


def lacking(message):
    pytest.fail(message) if os.environ.get("RAYEM_NO_SKIPS") else pytest.skip(message)


@pytest.fixture(scope="session")
def real_data():
    """Other people's data, which the repository does not hold."""
    folder = Path(os.environ.get("RAYEM_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        lacking(f"the real data is not at {folder}; set RAYEM_TEST_DATA")
    return folder


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """One local Ray of two CPUs, for the tests whose subject it is."""
    import ray

    os.environ.setdefault("RAY_TRAIN_HEALTH_CHECK_INTERVAL_S", "0.2")
    ray.init("local", num_cpus=2, include_dashboard=False, log_to_driver=False)
    yield
    ray.shutdown()


@pytest.fixture(scope="module")
def browser():
    from tests.reporting.browser import chromium

    if not shutil.which("chromedriver"):
        lacking("chromedriver is not on PATH")
    with chromium() as driver:
        yield driver


@pytest.fixture(scope="session")
def tracking_uri(tmp_path_factory):
    return f"sqlite:///{tmp_path_factory.mktemp('mlflow')}/mlflow.db"


@pytest.fixture(scope="session")
def small_benchmark(tmp_path_factory):
    import rayem

    flags = {"matches": 60, "test_ratios": "3,20", "train_ratios": "3,5"}
    return rayem.build(
        "demo", tmp_path_factory.mktemp("small") / "benchmark", config={"generate": {"size": 1200}}, **flags
    )


@pytest.fixture
def command(capfd):
    """Runs `rayem ...` in this process, and returns its exit status, output and errors."""
    from rayem.cli import main

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(each) for each in arguments])
        return stop.value.code, *capfd.readouterr()

    return run


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """The first layer of a real pretrained encoder, in a local folder.

    It keeps the tokens of the generated records, and letters to spell other words with. The rest of the vocabulary
    would be four fifths of its weights, and of the time of every training step.
    """
    import torch
    from transformers import AutoModel, AutoTokenizer

    from rayem.datasets.generators.demo import generate_demo
    from tests.matchers.tiny import SHOPS, WORDS

    name, folder = "sentence-transformers/all-MiniLM-L6-v2", tmp_path_factory.mktemp("encoder")
    tokenizer = AutoTokenizer.from_pretrained(name)
    vocabulary = tokenizer.get_vocab()
    texts = [*generate_demo(600)["title"], *WORDS, *SHOPS, "COL VAL name shop title price category market"]
    tokens = {token for text in texts for token in tokenizer.tokenize(text)}
    tokens |= {token for token in vocabulary if token.isascii() and len(token.removeprefix("##")) == 1}
    tokens = sorted(tokens | set(tokenizer.all_special_tokens), key=vocabulary.get)
    type(tokenizer)(vocab={token: row for row, token in enumerate(tokens)}, model_max_length=512).save_pretrained(
        folder
    )

    model = AutoModel.from_pretrained(name, num_hidden_layers=1)
    vectors = model.get_input_embeddings().weight[[vocabulary[token] for token in tokens]]
    model.set_input_embeddings(torch.nn.Embedding.from_pretrained(vectors.detach()))
    model.config.vocab_size = len(tokens)
    model.save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def tiny_vision_model(tmp_path_factory):
    """A real pretrained ResNet-18 that takes pictures of 32 pixels, in a local folder."""
    from transformers import AutoImageProcessor, AutoModel

    name, folder = "timm/resnet18.a1_in1k", tmp_path_factory.mktemp("vision")
    model = AutoModel.from_pretrained(name)
    model.config.pretrained_cfg["input_size"] = [3, 32, 32]
    model.save_pretrained(folder)
    assert AutoImageProcessor.from_pretrained(folder).data_config["input_size"][1] == 32
    return str(folder)


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    os.environ["RAYEM_CACHE"] = str(tmp_path_factory.mktemp("cache"))
