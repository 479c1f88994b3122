"""Matchers as a user would write them."""

import json
import os

import numpy as np
from rapidfuzz import fuzz, process

import rayem


class Overlap(rayem.Matcher):
    def likeness(self, pairs):
        return process.cpdist(
            pairs.left["title"].to_list(), pairs.right["title"].to_list(), scorer=fuzz.token_set_ratio
        )

    def fit(self, train, valid, context):
        assert not {"record_id", "entity_id"} & set(train.records.table.columns)
        assert train.records.table.height <= len(
            {*train.left_rows, *train.right_rows, *valid.left_rows, *valid.right_rows}
        )
        self.typical = float(self.likeness(train)[train.labels == 1].mean())

    def score(self, pairs):
        assert pairs.known_labels is None
        return self.likeness(pairs) / (2 * self.typical)

    def save(self, folder):
        (folder / "typical.json").write_text(json.dumps(self.typical))

    def load(self, folder, device):
        self.typical = json.loads((folder / "typical.json").read_text())


class Raises(Overlap):
    def fit(self, train, valid, context):
        raise KeyError("no such luck")


class TooFew(rayem.Matcher):
    def score(self, pairs):
        return np.zeros(3)


class Dies(rayem.Matcher):
    def score(self, pairs):
        os._exit(1)


class Forgets(rayem.Matcher):
    def fit(self, train, valid, context):
        self.value = 1

    def score(self, pairs):
        return np.full(len(pairs), self.value)


class OnTrainWorkers(Overlap):
    needs = rayem.Needs(workers=1)


class OnGpus(Overlap):
    distributed = True


class Prices(rayem.Matcher):
    """Its scores are not between 0 and 1."""

    def score(self, pairs):
        return -np.log1p((pairs.left["price"] - pairs.right["price"]).abs().fill_null(100).to_numpy())
