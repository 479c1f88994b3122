"""`llm` against a real server, llama.cpp, with a real but tiny model."""

import json
import shutil

import polars as pl
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import rayem
from rayem.matchers.base import Pairs, Records
from rayem.matchers.stored import StoredModel
from tests.cluster.gguf_model import write_gguf
from tests.cluster.servers import Machine, answers, free_port
from tests.conftest import lacking

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def test_a_sweep_finishes_and_its_scores_are_the_models_own_probabilities(tmp_path):
    if not shutil.which("llama-server"):
        lacking("llama-server is not on PATH; `make test-cluster` installs it")
    write_gguf(MODEL, tmp_path / "model.gguf")
    with Machine(tmp_path) as machine:
        options = ["--host", "127.0.0.1", "--port", port := free_port(), "--ctx-size", 2048, "--parallel", 1]
        # Several threads spin while they wait for each other, which takes minutes where Ray shares their cores.
        options += ["--threads", 1]
        server = machine.start("llama-server", "--model", tmp_path / "model.gguf", *options)
        server.until(lambda: answers(f"http://127.0.0.1:{port}/health"), "llama.cpp")
        settings = {"base_url": f"http://127.0.0.1:{port}/v1", "model": MODEL, "columns": "title", "examples": 2}
        settings |= {"concurrency": 1, "request": {"max_tokens": 1}}
        config = {"matchers": [{"name": "llm", "settings": settings}], "generate": {"size": 600}, "out": "run"}
        config |= {
            "build": {"matches": 10, "train_matches": 35, "test_ratios": 1, "scenarios": "open"},
            "audit": {"groups": "market"},
        }
        (tmp_path / "llm.yaml").write_text(json.dumps(config))
        machine.start("rayem", "sweep", "llm.yaml").finish()
        run = rayem.report(tmp_path / "run")
        matcher = StoredModel(run.folder / "models" / run.results["trial"][0]).load()
        pair = Pairs(Records(pl.DataFrame({"title": ["red kettle k-100", "kettle k100"]})), [0], [1])
        (score,) = matcher.score(pair)
    assert run.fairness["group"].n_unique() > 1
    assert run.table("costs")["unreadable_answers"].item() == 0
    tokenizer, (question,) = AutoTokenizer.from_pretrained(MODEL), matcher.questions(pair)
    inputs = tokenizer.apply_chat_template(question["messages"], add_generation_prompt=True, return_tensors="pt")
    top = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)(**inputs).logits[0, -1].softmax(0).topk(5)
    words = [tokenizer.decode(each).strip().lower() for each in top.indices]
    yes, no = (top.values[[word == own for word in words]].sum().item() for own in ("yes", "no"))
    assert score == pytest.approx(yes / (yes + no), abs=0.02)
