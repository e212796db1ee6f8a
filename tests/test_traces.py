"""A change that is meant to keep the method as it is must keep these runs."""

import json

import pytest
import traces

PINNED = json.loads(traces.PINNED.read_text())


def flat(rows):
    return [value for row in rows for value in (flat(row) if isinstance(row, list) else [row])]


@pytest.mark.parametrize("name", traces.ATTACKS)
def test_an_attack_takes_the_pinned_steps(name):
    assert flat(traces.attack_trace(name)) == pytest.approx(flat(PINNED[f"attack: {name}"]), abs=1e-3)


@pytest.mark.parametrize("name", traces.NEEDING_SPACY)
def test_an_attack_with_rules_takes_the_pinned_steps(name, spacy_model):
    assert flat(traces.attack_trace(name)) == pytest.approx(flat(PINNED[f"attack: {name}"]), abs=1e-3)


@pytest.mark.parametrize("name", traces.RECIPES)
def test_retraining_takes_the_pinned_steps(name):
    assert flat(traces.hardening_trace(name)) == pytest.approx(flat(PINNED[f"harden: {name}"]), abs=1e-3)
