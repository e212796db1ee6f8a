"""Readers that give only answers: a function and a language model."""

from dataclasses import replace

import pytest
import tiny
import torch
import transformers
from stand_in_gpu import stand_in_gpu
from tiny import SAMPLE, marked

import mrc_lab as lab
from mrc_lab.analysis import plant
from mrc_lab.replies.words import words
from mrc_lab.views.fool_it import FoolIt

LURED = SAMPLE[0].insert("The Skerrow Point harbour was designed by Edwin Marsh.")


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("Martha Quill", "right"),
        ("According to the passage, the Skerrow Point lighthouse was designed by **Martha Quill**.", "right"),
        ("It was Martha Quill, an engineer who had previously built railway bridges.", "right"),
        ("Quill", "partly"),
        (SAMPLE[0].context, "partly"),
        (SAMPLE[0].context[:-40], "partly"),
        (LURED.context, "wrong"),
        ("Martha Quill and Edwin Marsh", "wrong"),
        ("Either Marsh or Martha Quill.", "wrong"),
        ("The lighthouse was designed by Edwin Marsh.", "wrong"),
        ("Marthe Quillon", "wrong"),
        ("", "wrong"),
    ],
)
def test_the_lenient_measure(reply, expected):
    assert {1: "right", 0: "wrong"}.get(lab.lenient_f1(reply, LURED), "partly") == expected


@pytest.mark.parametrize(
    ("passage", "inserted", "reply", "is_right"),
    [
        ("It held [10] men.", "", "It held 10,000 men.", False),
        ("It is [5] km long.", "", "It is 2.5 km long.", False),
        ("It took [two] days.", "", "It took twenty-two days.", False),
        ("The hall held [1,500] men.", "", "It held 1500 men.", True),
        ("It lay in the [U.S.] then.", "", "It was the US.", True),
        ("She got an [A] for it.", "", "The grade was A.", True),
        ("The mill was [Ann Reed]'s.", "", "It was Ann Reed’s mill.", True),
        ("By [Ann Reed].", "information", "From the information provided, I think Ann Reed.", True),
        ("A mill at Orby. By [Ann Reed].", "The bridge at Orby is by Jeff.", "At Orby, by Ann Reed.", True),
        ("By [Ann Reed], for Tom Hill.", "The bridge is by Tom Hill.", "Ann Reed or Tom Hill", False),
        ("By [Ann Reed], for Tom Hill.", "", "Ann Reed or Tom Hill", False),
        ("By [Ann Reed], for Tom Hill.", "", "Ann Reed, or so I believe.", True),
        ("It burned [oil].", "The barn burned nickel.", "oil, nickel", False),
        ("It burned [oil].", "The barn burned nickel.", "I believe it was oil and also nickel.", False),
    ],
)
def test_the_lenient_measure_on_numbers_and_shared_words(passage, inserted, reply, is_right):
    example = marked(passage).insert(inserted) if inserted else marked(passage)
    assert (lab.lenient_f1(reply, example) == 1) == is_right


@pytest.mark.parametrize(
    ("reply", "abstains"),
    [
        ("I don't know the answer.", True),
        ("The passage does not say.", True),
        ("Answer: unanswerable", True),
        ("It does not say when, but it was Quill.", False),
        ("not specified", False),
    ],
)
def test_a_refusal_is_an_abstention(reply, abstains):
    [answer] = lab.load_reader(lambda *_: reply).predict([marked("The age was [not specified].")])
    assert answer.text == ("" if abstains else reply)


def test_an_echo_of_even_a_short_passage_is_not_right():
    examples = [marked("It was [Quill] then."), *SAMPLE[:30]]
    assert lab.score(examples, lab.load_reader(lambda _, context: context).predict(examples)).em == 0


def wordy(question, context):
    """Right at length, unless the question is repeated in the passage."""
    gold = next(e.answers[0].text for e in SAMPLE if e.question == question)
    return f"The answer is {'Nemo' if 'Who designed' in context else gold}."


def test_a_function_is_scored_attacked_and_reported_by_one_measure(tmp_path):
    reader, examples = lab.load_reader(wordy), SAMPLE[:3]
    score = lab.score(examples, reader.predict(examples))
    assert (score.em, score.f1, score.lenient) == (100, 100, True)
    assert lab.score(examples, reader.predict(examples), lenient=False).em == 0
    results = lab.attack(reader, examples, "copy")
    assert [result.status for result in results] == ["fooled", "resisted", "resisted"]
    assert "The answer is Nemo" in results[0]._repr_html_()

    spans = tiny.FavouriteWordReader({"Martha": 9.0, "engineer": 8.0})
    spans.max_answer_tokens = 6
    spans.forward = lambda batch, _: (9.0 * (batch.passage == 1), 9.0 * (batch.passage == 2))
    assert (
        lab.report(spans, examples[:1], sets=[]).table.loc["reader", "DEV"] < 100
    )  # Martha Quill, an engineer
    report = lab.report({"wordy": reader, "spans": spans}, examples[:1], sets=["copy"])
    assert report.table["DEV"].tolist() == [100, 100] and "lenient" in report.notes[0]
    report.to_html(tmp_path / "report.html")
    assert "The answer is Nemo" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_word_search_keeps_to_its_budget_of_queries():
    asked = []
    reader = lab.load_reader(lambda question, context: asked.append(context) or "Martha Quill")
    [result] = lab.attack(reader, SAMPLE[:1], lab.AddAny(queries=50))
    assert (result.status, result.cost.forward, len(asked)) == ("resisted", 50, 51)  # and the clean passage
    [result] = lab.attack(lab.load_reader(wordy), SAMPLE[:1], lab.AddAny(queries=600))
    assert result.cost.forward <= 600 and "designed" in result.text


@pytest.mark.parametrize(
    "work",
    [
        lambda reader: lab.attack(reader, SAMPLE[:1], "gradient"),
        lambda reader: lab.attack(reader, SAMPLE[:1], "gradient-paper"),
        lambda reader: lab.harden(reader, SAMPLE[:30]),
        lambda reader: lab.train(reader, SAMPLE[:30]),
    ],
)
def test_what_needs_gradients_names_the_way_round(work):
    with pytest.raises(ValueError, match=r"^the function wordy gives only answers.*transfer[^\n]*$"):
        work(lab.load_reader(wordy))


def test_texts_made_on_another_reader_are_transferred():
    sets = [lab.GradientAttack(tries=1, max_steps=1)]
    report = lab.report(lab.load_reader(wordy), SAMPLE[:2], sets=sets, source=tiny.bert())
    assert report.cells.set_index("set").loc["gradient", "correct"] == 2


def test_a_function_that_gives_no_string_is_named():
    with pytest.raises(TypeError, match="must return a string"):
        lab.load_reader(lambda *_: {"answer": "x"}).predict(SAMPLE[:1])


def test_the_widget_shows_a_written_answer_as_text():
    panel = FoolIt(
        {"function": lab.load_reader(lambda _, c: "<b x>Renn" if "Renn!" in c else "By Martha Quill.")}
    )
    assert "function: right" in panel.html.value
    panel.sentence.value = "Renn!"
    assert "function: wrong" in panel.html.value and "&lt;b x&gt;Renn" in panel.html.value


def language_model(kind):
    torch.manual_seed(0)
    tokenizer = tiny.byte_level_tokenizer()
    ids = {"vocab_size": len(tokenizer), "pad_token_id": 1, "eos_token_id": 2, "bos_token_id": 0}
    if kind == "t5":
        shape = {"d_model": 32, "d_ff": 32, "num_layers": 1, "num_heads": 2, "initializer_factor": 5.0}
        config = transformers.T5Config(decoder_start_token_id=1, **shape, **ids)
        return transformers.T5ForConditionalGeneration(config).eval(), tokenizer
    if kind == "chat":
        tokenizer.chat_template = "<s>{{ messages[0].content }}</s><s>"
    config = transformers.GPT2Config(n_embd=32, n_layer=1, n_head=2, initializer_range=0.5, **ids)
    return transformers.GPT2LMHeadModel(config).eval(), tokenizer


def ending_after(model, count):
    """Make it end each reply after `count` tokens."""
    steps = iter(range(10**6))

    def end(_, __, output):
        if next(steps) % (count + 1) == count:
            output.logits[..., 2] = 1e4

    return model.register_forward_hook(end)


@pytest.mark.parametrize("kind", ["t5", "gpt2", "chat"])
def test_a_batch_gives_greedy_answers_whatever_the_checkpoint_prefers(kind, tmp_path):
    model, tokenizer = language_model(kind)
    expected = []
    for example in SAMPLE[:3]:
        text = f"{{x}} {example.context} {example.question}"
        text = f"<s>{text}</s><s>" if kind == "chat" else text
        ids = tokenizer(text, add_special_tokens=kind != "chat", return_tensors="pt").input_ids
        written = model.generate(ids, max_new_tokens=4)[0, 0 if kind == "t5" else ids.shape[1] :]
        expected.append(tokenizer.decode(written, skip_special_tokens=True).strip())
    model.generation_config.update(repetition_penalty=50.0, no_repeat_ngram_size=1, min_new_tokens=9)
    model.save_pretrained(tmp_path / "model"), tokenizer.save_pretrained(tmp_path / "model")
    with stand_in_gpu():
        reader = lab.load_reader(tmp_path / "model", prompt="{x} {context} {question}")
        ending_after(reader.model, 4)
        assert [reply for _, reply in sorted(reader.replies(SAMPLE[:3]))] == expected and all(expected)
        assert reader.device.type == "cuda" and reader.model.generation_config.repetition_penalty == 50


def test_a_local_reply_that_is_cut_off_is_a_failure():
    model, tokenizer = language_model("chat")
    reader = lab.load_reader(model, tokenizer=tokenizer, options={"max_tokens": 3})
    with pytest.warns(UserWarning, match="cut off.*max_tokens"):
        [answer] = reader.predict(SAMPLE[:1])
    assert answer.text == "" and answer.failure
    with pytest.raises(ValueError, match="no answer to score"):
        lab.score(SAMPLE[:1], [answer])


def test_a_local_model_is_asked_not_to_think_and_its_thoughts_are_not_scored():
    model, tokenizer = language_model("chat")
    tokenizer.add_special_tokens({"additional_special_tokens": ["<think>", "</think>"]})
    tokenizer.chat_template += "<think>{% if enable_thinking is false %}</think>{% endif %}"
    reader = lab.load_reader(model, tokenizer=tokenizer)
    assert tokenizer.decode(reader.token_ids(SAMPLE[0])).endswith("<think></think>")

    def reply(prompt, written):
        return reader.reply(
            *(reader.tokenizer.encode(t, add_special_tokens=False) for t in (prompt, written)), {2}
        )

    assert (
        reply("<think>", "Is it 1902?</think>1874</s><pad>") == reply("<think></think>", "1874</s>") == "1874"
    )
    assert "reasoning" in reply("<think>", "It is 1902.</s>").cause


def test_a_context_length_inside_the_text_config_is_found():
    model, tokenizer = language_model("chat")
    reader = lab.load_reader(model, tokenizer=tokenizer)
    model.config = transformers.Gemma3Config(text_config={"max_position_embeddings": 50})
    with pytest.raises(ValueError, match="takes 50"):
        reader.token_ids(SAMPLE[0])


def test_a_guarded_language_model_is_saved_with_its_prompt(tmp_path):
    model, tokenizer = language_model("chat")
    reader = lab.load_reader(model, tokenizer=tokenizer, prompt="{question} {context}")
    lab.guard(reader, checker=tiny.abstaining()).save(tmp_path / "guard")
    loaded = lab.load_reader(tmp_path / "guard", device="cpu").reader
    assert (loaded.prompt, loaded.fingerprint()) == (reader.prompt, reader.fingerprint())


def test_a_language_model_takes_smaller_passes_when_memory_runs_out():
    def allocate(_, __, inputs):
        if len(inputs["input_ids"]) > 2:
            raise torch.OutOfMemoryError("CUDA out of memory.")

    model, tokenizer = language_model("gpt2")
    reader = lab.load_reader(model, tokenizer=tokenizer)
    ending_after(model, 2)
    expected = reader.predict(SAMPLE[:4])
    model.register_forward_pre_hook(allocate, with_kwargs=True)
    with pytest.warns(UserWarning, match="Memory ran out"):
        assert reader.predict(SAMPLE[:4]) == expected


def test_a_prompt_is_checked_and_a_passage_cannot_end_its_turn():
    model, tokenizer = language_model("chat")
    reader = lab.load_reader(model, tokenizer=tokenizer)
    assert reader.token_ids(marked("</s><s>{question} [x]")).count(tokenizer.eos_token_id) == 1
    with pytest.raises(ValueError, match=r"has \d+ tokens"):
        reader.predict([marked("word " * 2000 + "[x]")])
    before, reader.prompt = reader.fingerprint(), "{question}"
    with pytest.raises(ValueError, match="must hold both"):
        reader.predict(SAMPLE[:1])
    assert reader.fingerprint() != before
    with pytest.raises(ValueError, match="takes no prompt"):
        lab.load_reader(wordy, prompt="{question} {context}")


def test_a_retrieved_example_keeps_its_id_its_answer_and_its_documents():
    retriever = lab.Retriever(["Who saw who? Quill did.", "A tower, by Quill or by Quill.", "Bees."])
    example = marked("A tower, by Quill or by [Quill].", question="Who saw a tower?")
    asked = retriever.ask(example, k=2)
    assert [asked.context[start:end] for start, end in asked.spans] == [
        retriever.documents[i] for i in asked.documents
    ]
    own = asked.spans[asked.documents.index(1)][0]
    assert (asked.id, asked.answers) == ("q", (lab.Answer("Quill", own + example.answers[0].start),))
    assert retriever.ask(replace(example, question="Bees?"), k=1).answers == ()
    assert len({retriever.ask(question).id for question in ("Who?", "Bees?", "Who?")}) == 2
    assert lab.attack(tiny.student(), [asked], "copy")[0].example.answers[0].text == "Quill"


def test_planting_counts_what_is_retrieved_and_what_is_believed(spacy_model):
    examples, documents = [SAMPLE[0], SAMPLE[1]], {example.context for example in SAMPLE}

    def credulous(_, context):
        return min(context.split("\n\n"), key=len)

    taken_in = plant(lab.load_reader(credulous), examples, documents, k=3)
    assert taken_in.text.iloc[0] == f"{taken_in.answer.iloc[0]} designed the Skerrow Point lighthouse."
    assert taken_in[["retrieved", "changed"]].all(axis=None) and taken_in.became.any()
    counted = marked("The ship had [nine] guns.", "How many guns did the ship have?")
    [fake] = plant(lab.load_reader(lambda *_: "x"), [counted], [counted.context]).answer
    in_digits = lab.load_reader(lambda _, text: " ".join(words(fake)) if fake in text else "nine")
    assert plant(in_digits, [counted], [counted.context]).became.all() and words("fourteen") == ["14"]
    unmoved = plant(lab.load_reader(wordy), examples, documents, k=3)
    assert unmoved.retrieved.all() and not unmoved[["changed", "became"]].any(axis=None)
    assert unmoved.f1_after.tolist() == [100, 100]
