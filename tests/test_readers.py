"""The contract that every reader keeps, on tiny ones; then DistilBERT against outside values."""

import json
import subprocess
import sys
from dataclasses import replace

import pytest
import tiny
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from tiny import SAMPLE, FavouriteWordReader, marked

import mrc_lab as lab
from mrc_lab.liu2020 import with_slots
from mrc_lab.liu2020.vocabulary import Lexicon
from mrc_lab.readers.batch import Encoded, cut_windows, group_by_length
from mrc_lab.readers.classic import WordReader, annotation, features, word_table

MIXED = [SAMPLE[0], SAMPLE[7], marked("A [short] one."), SAMPLE[12], SAMPLE[1]]


def spans(predictions):
    return [(p.id, p.start, p.end, pytest.approx(p.probability, rel=1e-3)) for p in predictions]


@pytest.mark.parametrize("window", [384, 40])
def test_batching_and_order_change_no_prediction(reader, window):
    reader.window_tokens = window
    alone = [reader.predict([example])[0] for example in MIXED]
    assert spans(reader.predict(MIXED)) == spans(alone) == spans(reader.predict(MIXED[::-1])[::-1])
    assert all(p.text == p.example.context[p.start : p.end] == p.text.strip() != "" for p in alone)


def without_context(sentences, keep):
    """Annotations that depend on the word alone."""
    return [
        [
            [m.start(), m[0], m[0].lower(), len(m[0]) % 9, int(m[0].istitle())]
            for m in tiny.TOKEN.finditer(text)
        ]
        for text in sentences
    ]


@pytest.fixture
def fresh_annotations():
    word_table.tables.clear()
    features.candidate_table.cache_clear()
    yield
    word_table.tables.clear()
    features.candidate_table.cache_clear()


def one_hot_against_real(reader, examples):
    """Log-probabilities with four words given as one-hot soft tokens, and as text."""
    lexicon, soft, slotted, real = Lexicon(reader), torch.zeros(len(examples), 4, 200), [], []
    for row, example in zip(soft, examples, strict=True):
        vocabulary = lexicon.local_vocabulary(example)
        choices = [i for i, source in enumerate(vocabulary.sources) if source == "frequent"][1:5]
        row[range(4), choices] = 1
        position = example.context.index(". ") + 2
        slotted.append(with_slots(reader, example.insert("the the the the", position), vocabulary))
        real.append(reader.encode(example.insert(vocabulary.text(choices), position)))
    with torch.no_grad():
        return reader.log_probs(slotted, soft), reader.log_probs(real), reader.log_probs(slotted)


@pytest.mark.parametrize("window", [384, 40])
def test_a_one_hot_soft_token_is_the_real_token(reader, window, monkeypatch, fresh_annotations):
    reader.window_tokens = window  # at 40, windows overlap on the slots and cut through them
    if isinstance(reader, WordReader):  # spaCy tags a candidate alone, and a real word in its sentence
        monkeypatch.setattr(annotation, "annotate_sentences", without_context)
    soft, real, placeholders = one_hot_against_real(reader.double(), [SAMPLE[0], SAMPLE[7], SAMPLE[12]])
    torch.testing.assert_close(soft, real, atol=1e-6, rtol=0)
    assert not torch.allclose(placeholders.start, real.start, atol=1e-4, rtol=0)


def test_a_one_hot_soft_token_is_the_real_token_to_distilbert(distilbert):
    soft, real, _ = one_hot_against_real(distilbert, SAMPLE[:2])
    torch.testing.assert_close(soft, real, atol=1e-3, rtol=0)


@pytest.mark.parametrize("name", tiny.TRANSFORMERS)
def test_logits_equal_the_plain_models(name):
    reader, example = tiny.READERS[name](), SAMPLE[0]
    inputs = reader.tokenizer(example.question, example.context, return_tensors="pt")
    in_passage = torch.tensor([part == 1 for part in inputs.sequence_ids()])
    plain = reader.model(**inputs)
    ours = reader.log_probs([reader.encode(example)])
    torch.testing.assert_close(ours.start[0], plain.start_logits[0, in_passage].log_softmax(0))
    torch.testing.assert_close(ours.end[0], plain.end_logits[0, in_passage].log_softmax(0))


@pytest.mark.parametrize("name", tiny.OTHER_FAMILIES)
def test_other_families_read_as_they_do_natively_in_a_batch_and_with_soft_tokens(name):
    reader, examples = tiny.OTHER_FAMILIES[name](), [SAMPLE[0], SAMPLE[1], SAMPLE[3]]
    together = reader.log_probs([reader.encode(example) for example in examples]).start
    for ours, example in zip(together, examples, strict=True):
        is_typed = name in ("albert", "rembert", "xlnet")
        inputs = reader.tokenizer(
            example.question, example.context, return_tensors="pt", return_token_type_ids=is_typed
        )
        native = reader.model(**inputs).start_logits[0, [part == 1 for part in inputs.sequence_ids()]]
        torch.testing.assert_close(ours[: len(native)], native.log_softmax(0), atol=1e-4, rtol=0)
    soft, real, _ = one_hot_against_real(reader, examples)
    torch.testing.assert_close(soft, real, atol=1e-4, rtol=0)
    assert all(
        result.text for result in lab.attack(reader, examples, lab.GradientAttack(tries=0, max_steps=2))
    )


def test_it_overfits_and_survives_saving(reader, tmp_path):
    examples = [
        marked("It was lit by [Martha Quill] in 1874.", id="a"),
        marked("The [tower] stands.", id="b"),
    ]
    reader.max_answer_tokens = 12
    lab.train(reader, examples, validation=[], epochs=30, learning_rate=0.01).reader.save(tmp_path / "r")
    loaded = lab.load_reader(tmp_path / "r", device="cpu")
    assert [p.text for p in loaded.predict(examples)] == ["Martha Quill", "tower"]
    assert loaded.max_answer_tokens == 12
    assert {file.suffix for file in (tmp_path / "r").rglob("*.*")} == {".json", ".safetensors"}


def test_attack_harden_and_report_run_on_it(reader):
    attack, examples = lab.GradientAttack(tries=0, max_steps=2, length=4), SAMPLE[:2]
    before = reader.fingerprint()
    for result in lab.attack(reader, examples, attack, trace=True):
        first, second = (step.weights for step in (result.trace * 2)[:2])
        assert result.text in result.example.context
        assert len(result.trace) == 1 or not torch.equal(first, second)
    sizes = {"iterations": 1, "attacked": 2, "clean": 2, "keep_failed": True}
    run = lab.harden(reader, examples, attack=attack, validation=[], **sizes)
    assert len(run.adversarial) == 2 and reader.fingerprint() == before != run.reader.fingerprint()
    table = lab.report({"before": reader, "after": run.reader}, examples, sets=["copy"]).table
    assert table.loc["before", "DEV"] == pytest.approx(lab.score(examples, reader.predict(examples)).f1)


def test_saved_readers_predict_the_same_in_another_process(tmp_path):
    readers = {name: tiny.READERS[name]() for name in (*tiny.CLASSIC, "ernie")}
    for name, reader in readers.items():
        reader.save(tmp_path / name)
    code = """
import json, sys, mrc_lab as lab
examples = lab.load_examples("sample")[:8]
answers = [lab.load_reader(name, device="cpu").predict(examples) for name in sys.argv[1:]]
print(json.dumps([[(p.id, p.start, p.end, p.probability) for p in own] for own in answers]))"""
    done = subprocess.run(
        [sys.executable, "-c", code, *readers], cwd=tmp_path, capture_output=True, check=True
    )
    for reader, printed in zip(readers.values(), json.loads(done.stdout), strict=True):
        assert list(map(tuple, printed)) == spans(reader.predict(SAMPLE[:8]))


def test_bfloat16_changes_the_arithmetic_and_not_the_weights(reader):
    encoded = [reader.encode(SAMPLE[0])]
    exact, weights = reader.log_probs(encoded).start, reader.fingerprint()
    reader.precision = "bfloat16"
    rounded = reader.log_probs(encoded).start
    assert rounded.dtype == torch.float32 and reader.fingerprint() == weights
    assert 0 < (rounded - exact).abs().max() < 0.5


def test_a_saved_reader_is_a_plain_hugging_face_model(tmp_path):
    reader = tiny.bert()
    reader.save(tmp_path / "r")
    model = transformers.AutoModelForQuestionAnswering.from_pretrained(tmp_path / "r")
    again = lab.load_reader(model, tokenizer=transformers.AutoTokenizer.from_pretrained(tmp_path / "r"))
    assert again.fingerprint() == reader.fingerprint()
    assert spans(again.predict(MIXED)) == spans(reader.predict(MIXED))


@given(st.integers(1, 300), st.integers(1, 20), st.integers(0, 128))
def test_windows_tile_the_passage(length, question_length, overlap):
    question, passage = (lab.Tokens([0] * n, []) for n in (question_length, length))
    windows = cut_windows(Encoded(SAMPLE[0], question, passage), 0, range(length), size=40, overlap=overlap)
    assert [token for window in windows for token in window.owned] == list(range(length))
    assert all(len(window) <= 40 and set(window.owned) <= set(window.tokens) for window in windows)


@given(st.lists(st.integers(1, 200), max_size=30))
def test_length_groups_hold_everything_within_the_budget(lengths):
    groups = list(group_by_length(lengths, 150))
    assert sorted(i for group in groups for i in group) == list(range(len(lengths)))
    assert all(len(g) == 1 or len(g) * max(lengths[i] for i in g) <= 150 for g in groups)


@pytest.mark.parametrize("name", ["bert", "roberta"])
def test_offsets_hold_in_any_script(name):
    reader = tiny.READERS[name]()
    reader.window_tokens = 24

    @given(st.text(max_size=80), st.text(max_size=80))
    def check(before, after):
        example = lab.Example("q", "Who?", f"{before} Quill {after}", [lab.Answer("Quill", len(before) + 1)])
        encoded = reader.encode(example)
        gold = encoded.passage.covering(example.answers[0].start, example.answers[0].end)
        offsets = encoded.passage.offsets
        assert example.context[offsets[gold[0]][0] : offsets[gold[-1]][1]] == "Quill"
        assert all(p.text.strip() for p in reader.top_spans([example])[0])

    check()


def test_an_answer_is_found_wherever_it_lies_against_the_windows():
    class Pair(FavouriteWordReader):
        def forward(self, batch, soft=None):
            return 20.0 * (batch.passage == 1), 20.0 * (batch.passage == 2)

    reader = Pair({"Ida": 0, "Moss": 0})
    reader.window_tokens, reader.window_overlap, reader.max_answer_tokens = 15, 4, 2
    examples = [marked("x " * i + "[Ida Moss]" + " x" * (40 - i), id=i) for i in range(41)]
    # Normalised over the passage, with no token counted twice, the answer takes all the probability.
    assert {(p.text, round(p.probability, 4)) for p in reader.predict(examples)} == {("Ida Moss", 1.0)}


def test_top_spans_are_the_best_of_all_spans():
    reader = tiny.bert()
    reader.max_answer_tokens = 3
    encoded = reader.encode(SAMPLE[0])
    start, end = (side[0].exp().tolist() for side in reader.log_probs([encoded]))
    every = [start[i] * end[j] for i in range(len(start)) for j in range(i, min(i + 3, len(end)))]
    top = reader.top_spans([SAMPLE[0]], k=8)[0]
    assert [p.probability for p in top] == pytest.approx(sorted(every, reverse=True)[:8], rel=1e-4)


def test_a_long_question_is_cut_and_a_special_tokens_name_is_text():
    reader = tiny.bert()
    with pytest.warns(UserWarning, match="cut to 64 tokens"):
        assert len(reader.encode(replace(SAMPLE[0], question="why " * 500)).question.ids) == 64
    assert reader.tokenizer.sep_token_id not in reader.tokenize("a [SEP] b").ids


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_half_precision_model_reads_is_attacked_and_trains_in_float32(dtype):
    reader = tiny.bert().to(dtype)
    assert all(result.text for result in lab.attack(reader, MIXED, lab.GradientAttack(max_steps=2)))
    trained = lab.train(reader, MIXED, validation=[], epochs=1).reader
    assert (trained.model.qa_outputs.weight != reader.model.qa_outputs.weight).float().mean() > 0.9


def test_what_cannot_be_a_reader_says_why(tmp_path):
    reader = tiny.bert()
    reader.model.bert.save_pretrained(tmp_path / "encoder")
    reader.tokenizer.save_pretrained(tmp_path / "encoder")
    reader.model.save_pretrained(tmp_path / "no-tokenizer")
    reader.save(tmp_path / "whole")
    tiny.student().save(tmp_path / "unknown")
    config = tmp_path / "unknown" / "reader.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"architecture": "os.system"}))
    for call, message in [
        (lambda: lab.load_reader(tmp_path / "encoder"), "no trained span head"),
        (lambda: lab.load_reader(tmp_path / "no-tokenizer"), "no tokenizer"),
        (lambda: lab.new_reader(str(tmp_path / "whole")), "span head already"),
        (lambda: lab.load_reader(tmp_path / "absent"), "check that it is a folder"),
        (lambda: lab.load_reader(tmp_path / "unknown"), "define or import that class"),
        (lambda: lab.load_reader(reader.model.bert, tokenizer=reader.tokenizer), "no span head"),
        (lambda: lab.load_reader(reader.model, tokenizer=object()), "no character offsets"),
        (lambda: lab.load_reader("drqa"), "train it first"),
        (lambda: lab.load_reader(tmp_path / "whole", precision="int4"), "precision is one of"),
        (lambda: lab.new_reader("drqa", size="huge"), "'published' or 'small'"),
        (lambda: lab.new_reader("bert-base", hidden=3), "only of these readers"),
        (lambda: lab.load_reader(tmp_path / "encoder", device="abacus"), "not available"),
    ]:
        with pytest.raises((ValueError, OSError), match=message):
            call()
    heads = [lab.new_reader(str(tmp_path / "encoder"), seed=seed).fingerprint() for seed in (0, 0, 1)]
    assert heads[0] == heads[1] != heads[2]


def test_distilbert_scores_near_its_model_card_on_a_subset(public_data, distilbert):
    examples = lab.load_examples("squad-dev", limit=200)
    score = lab.score(examples, distilbert.predict(examples))
    # The card gives 79.60 and 87.00 on all of dev. The margins are two standard errors at this size.
    assert score.em == pytest.approx(79.60, abs=5.7) and score.f1 == pytest.approx(87.00, abs=4.2)


def test_a_whole_article_is_read_once_and_attacked_near_its_answer():
    reader, filler = FavouriteWordReader({"Quill": 9.0, "the": 0.0, "tower": 1.0}), "The tower stands there. "
    read, optimised = [], []
    reader.register_forward_pre_hook(lambda _, inputs: read.append(int(inputs[0].passage_mask.sum())))
    for sentences in (1250, 5000):  # 5,000 and 20,000 words
        example = marked(f"{filler * sentences}It was [Quill]. {filler}")
        read.clear()
        assert reader.predict([example])[0].text == "Quill"
        assert sum(read) < 1.6 * 5 * sentences  # windows overlap by a third
        attack = lab.GradientAttack.paper(max_steps=1, position="end")
        optimised.append(next(attack.steps(reader, [example])).soft_prediction.example.context)
    assert optimised[0] == optimised[1]  # the backward pass sees the same stretch of both


@pytest.mark.filterwarnings("ignore:The reader finds no tokens")
def test_an_invisible_question_or_passage_does_not_stop_the_others():
    examples = [marked("It was [Ida].", "\u200b", id="a"), marked("[\u200b]", id="b"), SAMPLE[0]]
    results = lab.attack(tiny.bert(), examples, lab.GradientAttack(max_steps=2))
    assert [result.original.id for result in results] == ["a", "b", SAMPLE[0].id] and results[2].text
