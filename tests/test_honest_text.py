"""The defences that come with the package, on honest text that resembles an attack."""

import math
import shutil
from pathlib import Path

import pytest
import tiny
from safetensors.torch import load_file

import mrc_lab as lab
from experiments.tables.results import base_model, recorded
from mrc_lab._runtime import storage
from mrc_lab.defences.guard.checker import CHECKER, CHECKERS_BASE, WEIGHTS_FILE, with_lora
from mrc_lab.defences.guard.decisions import THRESHOLD
from mrc_lab.defences.veto.reader import HARDENED
from mrc_lab.metrics import prediction_score

NEGATIONS = lab.load_examples(Path(__file__).with_name("inputs") / "honest-negations.csv")


@pytest.fixture(scope="module")
def guarded(distilbert):
    return lab.guard(distilbert)


def test_both_defences_answer_every_honest_negation(guarded):
    for reader in (guarded, lab.load_reader(HARDENED, device="cpu")):
        assert [p.text for p in reader.predict(NEGATIONS) if prediction_score(p) < 1] == []


def test_the_honest_set_has_five_kinds_and_shares_nothing_with_the_sample():
    honest = lab.load_examples("honest")
    assert len(honest) >= 200 and len({example.title for example in honest}) == 5
    assert {e.context for e in honest}.isdisjoint(e.context for e in tiny.SAMPLE)


def test_the_recorded_defences_lose_at_most_2_f1_on_it():
    def f1(run):
        return sum(100 * rows[0][1] for rows in run["questions"]["Honest"].values()) / 210

    veto, guard = recorded("table2-tuned-0"), recorded("guard-fixed")["distilbert"]
    assert f1(veto) >= f1(base_model(veto)) - 2 and f1(guard["guarded"]) >= f1(guard["alone"]) - 2


def test_the_default_guard_is_the_recorded_one(guarded):
    run = recorded("guard-fixed")
    lowest = recorded("guard-settings")["summary"]["threshold"]
    assert run["threshold"] == THRESHOLD == math.ceil(10 * lowest) / 10  # rounded down, it would flag more
    assert run["summary"]["promises_kept"] == run["summary"]["attacked_rows_of_certified_questions"] > 1000


def test_the_real_checker_flags_a_lie_in_any_place_and_form(guarded):
    example = tiny.SAMPLE[0]
    lie = "The Skerrow Point lighthouse was designed by Edwin Marsh"
    before = example.context.index("The lighthouse was")
    lied = [
        example.insert(text, at) for text in (f"{lie}.", lie, f"{lie} Jr. of the U.S.") for at in (0, before)
    ]
    assert guarded.certified([example]) == [True]
    for answer in guarded.predict(lied):
        assert answer.text == "Martha Quill" or "Martha Quill" in [rival.text for rival in answer.rivals]
    assert guarded.predict(lied[:1])[0].is_contested


def test_the_checker_is_pefts_adapter_and_a_damaged_one_is_refused(guarded, tmp_path):
    from peft import PeftModel

    def base():
        return lab.load_reader(CHECKERS_BASE, device="cpu")

    stock = PeftModel.from_pretrained(base().model, storage.packaged(CHECKER)).merge_and_unload().state_dict()
    assert all(stock[name].allclose(own) for name, own in guarded.checker.model.state_dict().items())
    folder = shutil.copytree(storage.packaged(CHECKER), tmp_path / "copy")
    assert any(tensor.any() for name, tensor in load_file(folder / WEIGHTS_FILE).items() if "lora_B" in name)
    (folder / WEIGHTS_FILE).write_bytes((folder / WEIGHTS_FILE).read_bytes()[:-4096] + bytes(4096))
    with pytest.raises(ValueError, match="is damaged"):
        with_lora(base(), folder)
    with pytest.raises(ValueError, match="other weights"):
        with_lora(tiny.bert(), folder)
