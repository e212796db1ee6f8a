"""Gold answers from other tools' files, predictions in other tools' forms, and PEFT checkpoints."""

import math
import os
import shutil
import subprocess
import warnings
from pathlib import Path

import pandas as pd
import peft
import pytest
import tiny
import torch
import transformers
from test_free_form import language_model
from tiny import SAMPLE, marked

import mrc_lab as lab
from mrc_lab.attacks.rules.parsing import looks_english
from mrc_lab.readers import abstention

EXPORTS = Path(__file__).with_name("inputs") / "exports"
PASSAGE = "The lamp was lit in 1874. Its keeper stayed until 1899."


def loaded(source, **options):
    with warnings.catch_warnings(action="ignore"):
        return lab.load_examples(EXPORTS / source if isinstance(source, str) else source, **options)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("evaluation-table.csv", {"1": [("1874", 33)]}),
        ("annotation-tool.csv", {"41": [("Mira Tolland", 80)]}),
        ("repeated-question.csv", {"q1": [("Mira Tolland", 28), ("Tolland", 33)]}),
        ("mrqa-aliases.jsonl", {"f1": [("Mira\nTolland", 35)]}),
        ("mrqa-hub.parquet", {"1": [("Samuel Clemens", 11)]}),
        ("label-studio-more.json", {"1": [("Mira\nTolland", 35)], "2": [("1987", 25)]}),
    ],
)
def test_the_gold_of_other_tools_files(name, expected):
    examples = loaded(name, unanswerable=True)
    assert {e.id: [(answer.text, answer.start) for answer in e.answers] for e in examples} == expected


@pytest.mark.parametrize("ending", [".csv", ".jsonl", ".parquet"])
@pytest.mark.parametrize("gold", ["ground_truth", "reference"])
def test_an_evaluation_table_with_a_list_of_documents(ending, gold, tmp_path):
    table = pd.DataFrame(
        [{"user_input": "When?", "contexts": ["It's dark.", PASSAGE], "answer": "1899", gold: "1874"}]
    )
    path = tmp_path / f"table{ending}"
    writers = {".csv": table.to_csv, ".parquet": table.to_parquet}
    writers.get(ending, lambda path: table.to_json(path, orient="records", lines=True))(path)
    [example] = loaded(path)
    assert (example.context, example.gold_texts) == (f"It's dark.\n\n{PASSAGE}", ["1874"])


def test_an_alias_scores_and_survives_an_attack_and_saving(tmp_path):
    [example] = loaded("mrqa-aliases.jsonl")
    lab.save_examples([example.insert("Fog came.")], tmp_path / "saved.json")
    for own in (example, *loaded(tmp_path / "saved.json")):
        assert lab.score([own], {own.id: "Captain Tolland"}).em == 100
        assert lab.lenient_f1("It is Captain Tolland.", own) == 1


def test_repeated_rows_are_one_question_and_a_repeated_id_is_an_error():
    rows = [{"question": "When?", "context": PASSAGE, "answer": year} for year in ("1874", "1899")]
    for own in (rows, [row | {"id": "q"} for row in rows]):
        assert [example.gold_texts for example in loaded(own)] == [["1874", "1899"]]
    with pytest.raises(ValueError, match="id 'q' twice"):
        loaded([rows[0] | {"id": "q"}, rows[1] | {"id": "q", "question": "Until when?"}])


def test_a_blank_answer_names_the_way_to_keep_it():
    with pytest.warns(UserWarning, match="is_impossible"):
        assert len(lab.load_examples(EXPORTS / "blank-answer.csv", unanswerable=True)) == 1


@pytest.mark.parametrize(
    "predictions",
    [
        {1: "1874", 2: ""},
        {"1": 1874, "2": None},
        pd.Series([1874.0, math.nan], [1, 2]),
        [
            {"id": 1, "prediction_text": "1874", "no_answer_probability": 0},
            {"id": "2", "prediction_text": ""},
        ],
        {1: {"answer": "1874", "score": 0.9}, 2: {"answer": ""}},
        pd.DataFrame({"id": [1, 2], "prediction_text": [1874, math.nan]}),
    ],
)
def test_predictions_in_other_forms(predictions):
    examples = [marked("In [1874].", id=1), lab.Example(2, "Who?", PASSAGE, unanswerable=True)]
    assert lab.score(examples, predictions).em == 100


@pytest.mark.parametrize("predictions", [["1874"], [{"id": "q"}], {"q": ["1874", "1899"]}])
def test_predictions_in_no_known_form_are_refused(predictions):
    with pytest.raises(ValueError, match=r"[Pp]rediction"):
        lab.score([marked("In [1874].")], predictions)


def test_every_dev_question_is_english(public_data):
    from mrc_lab.attacks.rules.parsing import usable

    with warnings.catch_warnings(action="error"):
        assert sum(map(usable, lab.load_examples("squad-dev"))) > 10_500
    assert not looks_english(["Wer baute den Turm?", "Was er baute, war hoch."])


def adapted(model, task):
    torch.manual_seed(0)
    target = ["c_attn"] if task == "CAUSAL_LM" else ["query"]
    config = peft.LoraConfig(
        task_type=task, target_modules=target, init_lora_weights=False, fan_in_fan_out=task == "CAUSAL_LM"
    )
    return peft.get_peft_model(model, config).eval()


@pytest.mark.parametrize("beside_the_weights", [False, True])
@pytest.mark.parametrize("task", ["CAUSAL_LM", "QUESTION_ANS"])
def test_a_peft_folder_is_its_base_with_the_adapter(task, beside_the_weights, tmp_path):
    writes = task == "CAUSAL_LM"
    model, tokenizer = language_model("gpt2") if writes else (tiny.bert().model, tiny.bert().tokenizer)
    model.save_pretrained(tmp_path / "base"), tokenizer.save_pretrained(tmp_path / "base")
    model = type(model).from_pretrained(tmp_path / "base")
    ids = torch.tensor([tokenizer.encode(SAMPLE[0].question)])
    before, model = model(ids)[0], adapted(model, task)
    folder = tmp_path / ("base" if beside_the_weights else "adapter")
    model.save_pretrained(folder)
    for reader in (lab.load_reader(folder, device="cpu"), lab.load_reader(model, tokenizer=tokenizer)):
        assert reader.writes == writes and not torch.allclose(reader.model(ids)[0], before, atol=1e-2)
        torch.testing.assert_close(reader.model(ids)[0], model(ids)[0], atol=1e-3, rtol=1e-3)


def test_an_adapter_on_a_plain_encoder_must_bring_its_span_head(tmp_path):
    reader = tiny.bert()
    reader.model.bert.save_pretrained(tmp_path / "base"), reader.tokenizer.save_pretrained(tmp_path / "base")
    for task in ("QUESTION_ANS", None):
        model = adapted(transformers.AutoModelForQuestionAnswering.from_pretrained(tmp_path / "base"), task)
        model.save_pretrained(tmp_path / str(task))
        if task:
            head = lab.load_reader(tmp_path / task, device="cpu").model.qa_outputs.weight
            assert torch.equal(head, model.base_model.model.qa_outputs.weight)
    with pytest.raises(ValueError, match="no trained span head"):
        lab.load_reader(tmp_path / "None")


@pytest.mark.parametrize("recipe", [lab.Recipe, lab.Recipe.plain])
def test_a_peft_model_is_hardened_and_saved_whole(recipe, tmp_path):
    model = adapted(tiny.bert().model, "QUESTION_ANS")
    reader = lab.load_reader(model, tokenizer=tiny.bert().tokenizer)
    small = recipe(attacked=4, clean=2, counterparts=0, iterations=1)
    run = lab.harden(reader, SAMPLE[:10], attack="copy", recipe=small, validation=[], out=tmp_path / "run")
    assert lab.load_reader(tmp_path / "run", device="cpu").fingerprint() == run.reader.fingerprint()
    assert run.reader.fingerprint() != reader.fingerprint() and any("lora" in n for n in model.state_dict())


def test_gold_spans_alone_end_abstention_and_say_so(tmp_path):
    paper = {"attack": "copy", "recipe": lab.Recipe.paper(iterations=1, epochs=1)}
    for number, (work, options) in enumerate([(lab.train, {"epochs": 1}), (lab.harden, paper)]):
        with pytest.warns(UserWarning, match="no longer abstains"):
            work(tiny.abstaining(), SAMPLE[:4], validation=[], out=tmp_path / str(number), **options)
        assert not lab.load_reader(tmp_path / str(number)).abstains
    mixed = [*SAMPLE[:3], lab.Example("none", "Who?", PASSAGE, unanswerable=True)]
    assert lab.train(tiny.abstaining(), mixed, validation=[], epochs=1).reader.abstains


@pytest.mark.parametrize("abstains", [True, False])
def test_a_reader_that_is_told_whether_it_abstains_is_not_probed(abstains, tmp_path, monkeypatch):
    reader = tiny.bert()
    reader.save_weights(tmp_path)
    monkeypatch.setattr(abstention.HuggingFaceReader, "predict", lambda *_: pytest.fail("it was probed"))
    assert lab.load_reader(tmp_path, abstains=abstains).abstains == abstains
    assert lab.load_reader(reader.model, tokenizer=reader.tokenizer, abstains=abstains).abstains == abstains


def test_the_makefile_ignores_a_folder_in_conda(tmp_path):
    if not shutil.which("make"):
        pytest.skip("make is not installed")
    shutil.copy(Path(__file__).parent.parent / "Makefile", tmp_path)
    env = os.environ | {"CONDA": "/usr/share/miniconda", "MAKEFLAGS": ""}
    done = subprocess.run(
        ["make", "-n", ".venv/bin/python"], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    assert ".venv" in done.stdout and '/usr/share/miniconda"' not in done.stdout
