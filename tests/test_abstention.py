"""Readers that may give no answer, and questions that have none."""

import gzip
import json
import random
from dataclasses import replace

import pytest
import tiny
import torch
from tiny import SAMPLE, marked

import mrc_lab as lab
from mrc_lab._cli.main import main
from mrc_lab._runtime import storage
from mrc_lab.analysis import outcomes
from mrc_lab.defences.distillation import Teacher

IMPOSSIBLE = [replace(e, id=f"no {e.id}", answers=(), unanswerable=True) for e in SAMPLE[:6]]


@pytest.fixture(scope="module")
def tinyroberta():
    try:
        return lab.load_reader("deepset/tinyroberta-squad2", device="cpu", precision="float32")
    except OSError as error:
        pytest.skip(str(error))


def abstaining(reader=None):
    reader = reader or tiny.bert()
    reader.abstains = True
    return reader


def null_and_best(reader, example):
    """From the model's own logits: the least null score of its windows, and its best span's score."""
    size = reader.window_tokens + reader.tokenizer.num_special_tokens_to_add(pair=True)
    options = {"max_length": size, "stride": reader.window_overlap, "return_overflowing_tokens": True}
    inputs = reader.tokenizer(example.question, example.context, truncation="only_second", **options)
    nulls, bests = [], []
    for window, ids in enumerate(inputs.input_ids):
        types = {"token_type_ids": torch.tensor([inputs.token_type_ids[window]])} if reader.uses_types else {}
        output = reader.model(input_ids=torch.tensor([ids]), **types)
        scores = output.start_logits[0, :, None] + output.end_logits[0]
        inside = [i for i, part in enumerate(inputs.sequence_ids(window)) if part == 1]
        nulls.append(scores[0, 0].item())
        bests.append(max(scores[i, j].item() for i in inside for j in inside if 0 <= j - i < 30))
    return min(nulls), max(bests)


def test_a_squad_2_checkpoint_abstains_by_the_usual_rule(tinyroberta):
    asked = [*SAMPLE[:3], *(replace(SAMPLE[i], id=i, question=SAMPLE[60 + i].question) for i in range(3))]
    expected = [null > best for null, best in (null_and_best(tinyroberta, example) for example in asked)]
    assert [not p.text for p in tinyroberta.predict(asked)] == expected and len(set(expected)) == 2


def test_a_long_passage_takes_the_least_null_score_of_its_windows():
    reader = abstaining()
    reader.window_tokens, reader.window_overlap = 60, 10
    encoded = [reader.encode(example) for example in SAMPLE[:30:10]]
    start, end = reader.log_probs(encoded)
    for row, source in enumerate(encoded):
        [batch, *_] = reader.lay_out([source]).batches
        assert len(reader.windows(source, 0)) > 1 and batch.windows[0].tokens.start == 0
        first = sum(side[0, 0] for side in reader(batch)).item()  # the first token's, to undo the softmax
        null = first + (start[row, -1] + end[row, -1] - start[row, 0] - end[row, 0]).item()
        assert null == pytest.approx(null_and_best(reader, source.example)[0], abs=1e-3)


def test_abstention_is_found_without_a_name_and_can_be_overridden(tinyroberta, distilbert, tmp_path):
    assert tinyroberta.abstains and not distilbert.abstains and not tiny.bert().abstains
    assert lab.load_reader(tinyroberta.model, tokenizer=tinyroberta.tokenizer).abstains
    forced = lab.load_reader(tinyroberta.model, tokenizer=tinyroberta.tokenizer, abstains=False)
    assert forced.predict([replace(SAMPLE[0], question=SAMPLE[60].question)])[0].text
    forced.save(tmp_path / "reader")
    assert not lab.load_reader(tmp_path / "reader").abstains
    config = storage.read_json(tmp_path / "reader" / "reader.json")
    del config["abstains"]  # as release 0.1 wrote it
    (tmp_path / "reader" / "reader.json").write_text(json.dumps(config))
    assert lab.load_reader(tmp_path / "reader").abstains


def test_a_classic_reader_cannot_be_told_to_abstain(tmp_path):
    tiny.student().save(tmp_path / "reader")
    with pytest.raises(ValueError, match="told to abstain"):
        lab.load_reader(tmp_path / "reader", abstains=True)
    with pytest.raises(ValueError, match="has no gold answer"):
        lab.train(tiny.student(), IMPOSSIBLE)


def silenced_by(word):
    return lab.load_reader(lambda _, context: "" if word in context else "Quill")


def test_silence_is_counted_apart_from_being_fooled():
    examples = [marked("It was [Quill].", question=q, id=q) for q in ("Who hush?", "Who else?")]
    reader = silenced_by("hush")
    assert [r.status for r in lab.attack(reader, examples, "copy")] == ["abstained", "resisted"]
    table = outcomes({("", ""): lab.attack(reader, examples, "copy")}, tiny.student())
    assert table.distance.isna().tolist() == [True, False]
    report = lab.report(reader, examples, sets=["copy"])
    assert report.cells.set_index("set").loc["copy", ["fooled", "abstained", "correct"]].tolist() == [0, 1, 2]
    assert "Abstained" in repr(report) and not report.worst


def test_the_command_line_counts_silence_and_records_the_choice(tmp_path, capsys):
    reader = abstaining()
    reader.save(tmp_path / "reader")
    options = (
        f"--model {tmp_path}/reader --limit 3 --attack copy --json --record {tmp_path}/r.json --overwrite"
    )
    for flags, expected in (([], True), (["--no-abstains"], False)):
        assert main(["attack", *options.split(), *flags]) == 0
        assert "abstained" in json.loads(capsys.readouterr().out)
        assert storage.read_json(tmp_path / "r.json")["abstains"] is expected


def test_the_command_line_skips_unanswerable_questions(tmp_path, capsys):
    abstaining().save(tmp_path / "reader")
    lab.save_examples([*SAMPLE[:1], *IMPOSSIBLE[:2]], tmp_path / "both.json")
    options = f"--model {tmp_path}/reader --data {tmp_path}/both.json --unanswerable --attack copy --json"
    assert main(["attack", *options.split()]) == 0 and json.loads(capsys.readouterr().out)["skipped"] == 2


def test_a_search_goes_on_past_silence():
    def answer(_, context):
        return "Quill" if context == "It was Quill." else "Renn" if "Who" in context else ""

    [result] = lab.attack(
        lab.load_reader(answer), [marked("It was [Quill].", "Who?")], lab.AddAny(queries=60)
    )
    assert result.status == "fooled"


def test_the_gradient_attack_gives_a_real_abstaining_readers_verdicts(tinyroberta):
    results = lab.attack(tinyroberta, [SAMPLE[0], IMPOSSIBLE[0]], lab.GradientAttack(tries=1, max_steps=3))
    null, best = null_and_best(tinyroberta, results[0].example)
    assert (results[0].status == "abstained") == (null > best) and results[1].status == "skipped"


def test_unanswerable_questions_are_kept_on_request_and_saved(tmp_path):
    lab.save_examples([*SAMPLE[:2], *IMPOSSIBLE[:2]], tmp_path / "both.json")
    assert lab.load_examples(tmp_path / "both.json", unanswerable=True) == [*SAMPLE[:2], *IMPOSSIBLE[:2]]
    with pytest.warns(UserWarning, match="2 questions .* left out.*unanswerable"):
        assert lab.load_examples(tmp_path / "both.json") == SAMPLE[:2]


def test_scores_are_those_of_squad_2s_scorer(public_data):
    """The right values are from its copy in transformers 5.17, `squad_metrics.squad_evaluate`."""
    if not (path := public_data / "squad-dev-v2.0-half.json.gz").exists():
        pytest.skip(f"{path.name} is not in MRC_LAB_DATA")
    articles, rng = json.loads(gzip.decompress(path.read_bytes()))["data"], random.Random(0)
    asked = [question for a in articles for paragraph in a["paragraphs"] for question in paragraph["qas"]]
    texts = {
        q["id"]: rng.choice(["", "the", q["question"], *(a["text"] for a in q["answers"])]) for q in asked
    }
    ours = lab.score(lab.load_examples(path, unanswerable=True), texts)
    assert (round(ours.em, 6), round(ours.f1, 6), ours.n) == (60.250082, 60.655442, 6078)


def test_squad_2_drops_a_gold_answer_that_has_no_words():
    examples = [replace(marked("It is [the] end."), answers=[lab.Answer("the", 6), lab.Answer("end", 10)])]
    assert lab.score(examples, {"q": ""}).em == 100
    assert lab.score([*examples, IMPOSSIBLE[0]], {"q": "", IMPOSSIBLE[0].id: ""}).em == 50


def test_training_on_unanswerable_questions_teaches_abstention():
    data = [*IMPOSSIBLE[:2], *SAMPLE[10:12]]
    reader = lab.train(abstaining(), data, validation=[], epochs=40, learning_rate=3e-3).reader
    answers = reader.predict(data)
    assert [bool(p.text) for p in answers] == [False, False, True, True] and lab.score(
        data, answers
    ).em == 100


def test_a_veto_never_makes_no_answer_less_likely(tmp_path):
    reader = abstaining(tiny.vetoed(tiny.bert()))
    encoded = [reader.encode(example) for example in SAMPLE[:30:3]]
    before, after = (torch.stack(own.log_probs(encoded))[..., -1] for own in (reader.untouched, reader))
    assert (after >= before).all() and (after > before + 0.1).any()
    reader.save(tmp_path / "reader")
    saved = lab.load_reader(tmp_path / "reader")
    assert saved.abstains and saved.retrained().abstains and saved.fingerprint() == reader.fingerprint()


def test_plain_retraining_imitates_the_belief_in_no_answer():
    reader, attacked = abstaining(), [SAMPLE[0].insert("It was Renn."), SAMPLE[10]]
    beliefs = Teacher(reader, 1.0).beliefs([reader.encode(example) for example in attacked])
    clean = torch.stack(reader.log_probs([reader.encode(SAMPLE[i]) for i in (0, 10)])).exp()
    torch.testing.assert_close(beliefs[..., -1], clean[..., -1])
    torch.testing.assert_close(beliefs.sum(-1), torch.ones(2, 2))


@pytest.mark.parametrize("recipe", [lab.Recipe, lab.Recipe.plain, lab.Recipe.paper])
def test_harden_takes_unanswerable_questions_as_clean_ones(recipe):
    sizes = {"iterations": 1, "attacked": 1.0, "clean": 4, "epochs": 1, "validation": IMPOSSIBLE[4:]}
    run = lab.harden(abstaining(), [*SAMPLE[:4], *IMPOSSIBLE[:4]], attack="copy", recipe=recipe(), **sizes)
    assert run.reader.abstains and {e.question_id for e in run.adversarial} == {e.id for e in SAMPLE[:4]}
