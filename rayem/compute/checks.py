"""What `rayem check` tries on a node. Each check returns what it found, or raises an error that says what to mend."""

import platform
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from rayem.datasets.generators.demo import generate_demo
from rayem.datasets.pictures import Pictures
from rayem.errors import InputError, RunError, cause
from rayem.matchers import devices
from rayem.matchers.base import Matcher, Pairs, Records, checked_scores
from rayem.matchers.context import Context
from rayem.matchers.deep.cross_encoder import SMALL_ENGLISH
from rayem.matchers.hub import Pretrained, model_revision
from rayem.matchers.registry import configured, matcher_class
from rayem.matchers.stored import StoredModel, save_model
from rayem.schema import ENTITY_ID, IMAGE
from rayem.storage import Location, package_versions

_SMALL_VISION = "timm/resnet18.a1_in1k"
_STEPS = {"epochs": 1, "batch_size": 4}
_TEXT = _STEPS | {"model": SMALL_ENGLISH, "layers": 1, "max_length": 32}
_WORDS = _STEPS | {"model": SMALL_ENGLISH, "width": 16}
NETWORKS: dict[str, dict[str, Any]] = {
    **dict.fromkeys(("cross-encoder", "ditto", "gnem"), _TEXT),
    **dict.fromkeys(("deepmatcher", "hiermatcher", "mcan"), _WORDS),
    "embedding": _STEPS | {"model": SMALL_ENGLISH, "max_length": 16, "fine_tune": True},
    "visual": _STEPS | {"picture_model": _SMALL_VISION, "fine_tune": True},
    "multimodal": _TEXT | {"picture_model": _SMALL_VISION},
}
"""Each kind of network, at a size that trains in seconds."""
_PAIRS = 12


class Outcome(NamedTuple):
    check: str
    passed: bool
    detail: str


def attempt(name: str, check: Callable[[], str]) -> Outcome:
    try:
        return Outcome(name, True, check())
    except (InputError, RunError) as error:
        return Outcome(name, False, str(error))
    except Exception as error:
        return Outcome(name, False, cause(error))


def versions() -> dict[str, str]:
    """A build's local label is left out, since a head may have torch for CPUs."""
    packages = {name: version.partition("+")[0] for name, version in package_versions().items()}
    return {"Python": platform.python_version(), **packages}


def in_words(found: dict[str, str]) -> str:
    return ", ".join(f"{name} {found.get(name)}" for name in ("Python", "rayem", "ray", "torch"))


def reach_models(models: list[Pretrained]) -> str:
    """The small models are those that the check's own networks load."""
    every = dict.fromkeys([*models, Pretrained(SMALL_ENGLISH), Pretrained(_SMALL_VISION)])
    for each in every:
        model_revision(*each)
    return ", ".join(each.model for each in every)


@dataclass(frozen=True)
class NodeChecks:
    """The checks of one worker node. The driver has left the file `driver` in `folder`."""

    folder: Location
    name: str
    drivers_versions: dict[str, str]
    models: list[Pretrained]
    has_gpu: bool

    def __call__(self) -> list[Outcome]:
        return list(self._outcomes())

    def _outcomes(self) -> Iterator[Outcome]:
        yield attempt("versions", self._versions)
        yield (storage := attempt("storage", self._storage))
        yield attempt("hub", partial(reach_models, self.models))
        if self.has_gpu:
            yield attempt("GPU", _gpu)
        device = devices.own_device(self.has_gpu)
        with TemporaryDirectory() as scratch:
            models = self.folder / self.name if storage.passed else Location.of(scratch)
            for name in NETWORKS:
                yield attempt(name, partial(self._network, name, device, models / name))

    def _versions(self) -> str:
        here, driver = versions(), self.drivers_versions
        if differing := [
            f"{name} is {here.get(name)}, not {own}" for name, own in driver.items() if here.get(name) != own
        ]:
            raise RunError(f"This node differs from the driver: {'; '.join(differing)}. Install the same on both.")
        return "the same as the driver's"

    def _storage(self) -> str:
        if not (self.folder / "driver").exists():
            raise RunError(f"This node does not see what the driver wrote in {self.folder.parent}. Give --out a URI.")
        (self.folder / "driver").read()
        (self.folder / self.name / "written").write(b"")
        return "read the driver's file, and wrote one"

    @cached_property
    def _pairs(self) -> Pairs:
        """Generated records, paired with the next in the order of entities, and with one far from it."""
        table = generate_demo(100, pictures=True).sort(ENTITY_ID)
        left = np.arange(_PAIRS)
        right, entities = left + np.resize([1, 50], _PAIRS), table[ENTITY_ID].to_numpy()
        records = Records(table.select("title", "category"), Pictures(table[IMAGE]))[np.arange(right.max() + 1)]
        return Pairs(records, left, right, (entities[left] == entities[right]).astype(np.int8))

    def _network(self, name: str, device: str, folder: Location) -> str:
        started = time.perf_counter()
        matcher: Matcher = configured(matcher_class(name), NETWORKS[name], name)
        matcher.fit(self._pairs, self._pairs, Context(device=device))
        before = checked_scores(matcher, self._pairs)
        save_model(matcher, name, folder, {"attributes": {}, "images": None})
        if (moved := np.abs(checked_scores(StoredModel(folder).load(device), self._pairs) - before).max()) > 0.02:
            raise RunError(f"A score moved by {moved:.2g} when the model was saved and loaded.")
        return f"trained, saved, loaded and scored on {device} in {time.perf_counter() - started:.0f} s"


def _gpu() -> str:
    if problem := devices.gpu_problem():
        raise RunError(f"{problem}. See docs/clusters.md#gpus.")
    return devices.gpu_name()


def exchange_and_checkpoint(context: Context) -> None:
    """What each Ray Train worker does in the check: it adds up a number with the others, and reports a checkpoint."""
    if (total := devices.summed_over_workers(1, context.device)) != context.workers:
        raise RunError(f"{context.workers} workers each added 1, and got {total}.")
    with TemporaryDirectory() as folder:
        (Path(folder) / "state").write_bytes(b"")
        context.report({"step": 1}, None if context.rank else Path(folder))
