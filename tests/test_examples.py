import pytest
from hypothesis import given
from hypothesis import strategies as st
from tiny import SAMPLE, marked

import mrc_lab as lab
from mrc_lab.language import WIDE_FOCUS, answer_sentence, boundaries, focus, sentence_starts

visible = st.text(min_size=1, max_size=30).filter(str.strip)


@st.composite
def examples(draw):
    pieces = draw(st.lists(visible | st.sampled_from([". ", "? A", "\n\n"]), max_size=8))
    context = "".join(pieces) + draw(visible)
    starts = [i for i, character in enumerate(context) if not character.isspace()]
    spans = draw(st.lists(st.tuples(st.sampled_from(starts), st.integers(1, 20)), min_size=1, max_size=3))
    answers = [lab.Answer(context[start : start + length], start) for start, length in spans]
    return lab.Example(draw(visible), draw(visible), context, answers, title=draw(st.text(max_size=5)))


@given(examples(), visible, st.data())
def test_no_insertion_damages_a_gold_span(example, text, data):
    position = data.draw(st.integers(0, len(example.context)))
    if any(answer.start < position < answer.end for answer in example.answers):
        assert position not in boundaries(example)
        with pytest.raises(ValueError, match="inside a gold answer"):
            example.insert(text, position)
        return
    edited = example.insert(text, position)
    added = len(edited.context) - len(example.context)
    assert edited.context[:position] + edited.context[position + added :] == example.context
    assert edited.context[position : position + added].strip() == text.strip()
    for before, after in zip(example.answers, edited.answers, strict=True):
        assert edited.context[after.start : after.end] == before.text
        assert after.end <= edited.insertion.start or after.start >= edited.insertion.end
    assert edited.id != example.id and edited.question_id == example.id


@given(examples(), visible, st.integers(0, 40), st.data())
def test_focus_keeps_the_answers_and_the_insertion(example, text, radius, data):
    edited = example.insert(text, data.draw(st.sampled_from(boundaries(example))))
    cropped = focus(edited, radius)
    assert sorted(a.text for a in cropped.answers) == sorted(a.text for a in example.answers)
    assert cropped.insertion.text == text.strip()
    assert focus(edited, WIDE_FOCUS) == edited


@given(st.lists(examples(), min_size=1, max_size=4, unique_by=lambda example: example.id), visible)
def test_saved_examples_load_unchanged(tmp_path_factory, originals, text):
    path = tmp_path_factory.mktemp("round-trip") / "examples.json.gz"
    saved = [*originals, originals[0].insert(text, 0)]
    lab.save_examples(saved, path)
    assert lab.load_examples(path) == saved


def test_a_worked_insertion():
    edited = marked("One. It was [Ida]. Two.").insert(" A b ", 5)
    assert edited.context == "One. A b It was Ida. Two."
    assert edited.answers == (lab.Answer("Ida", 16),)
    assert focus(edited, 0).context == "A b It was Ida. "


def test_sentences_survive_abbreviations_and_other_scripts():
    sentences = ["Dr. J. Moss paid $3.50 in the U.S. last year. ", '"Why?" ', "她走了。", "It ended."]
    text = "".join(sentences)
    assert sentence_starts(text) == [*(text.index(sentence) for sentence in sentences), len(text)]


def test_an_answer_over_two_sentences_keeps_them_together():
    example = marked("First. He sang [Help! Now] twice. Last.")
    assert example.context[slice(*answer_sentence(example))] == "He sang Help! Now twice. "
    assert boundaries(example) == [0, 7, 32, 37]


def test_a_wrong_offset_is_refused():
    with pytest.raises(ValueError, match="no 'Ida' at character 1"):
        lab.Example("q", "Who?", "Ida did.", [lab.Answer("Ida", 1)])


def test_a_passage_stays_text_in_html():
    html = marked("<script>x</script> [<b>Ida</b>] $x^$", "<i>Who?").insert("<img src=x>")._repr_html_()
    assert not any(tag in html for tag in ("<script", "<img", "<i>", "<b>Ida"))
    assert "&lt;img src=x&gt;" in html and "mathjax_ignore" in html


def test_the_sample_has_forty_passages_of_four_to_seven_sentences():
    passages = {example.context for example in SAMPLE}
    assert (len(passages), len(SAMPLE)) == (40, 200)
    assert all(4 <= len(sentence_starts(passage)) - 1 <= 7 for passage in passages)
