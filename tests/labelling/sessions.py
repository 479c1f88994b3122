"""A small table of invented people, and a reviewer who is simulated from their true entities."""

import polars as pl

from tests.cases.people import people

PEOPLE = people(500)
UNLABELLED = PEOPLE.drop("entity_id")


class Simulated:
    """It keeps the pairs that it was asked about."""

    def __init__(self, table=PEOPLE):
        self.entities = dict(table["record_id", "entity_id"].rows())
        self.asked = []

    def __call__(self, left, right):
        self.asked.append((left["record_id"], right["record_id"]))
        return self.entities[left["record_id"]] == self.entities[right["record_id"]]


def answers_in(folder):
    return pl.read_csv(folder / "labels.csv", infer_schema=False)


def pairs_of(answers):
    return set(map(frozenset, answers["left_id", "right_id"].rows()))
