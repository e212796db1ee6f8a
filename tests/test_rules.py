"""The rule-made sets: sentences worked out beforehand, and what must hold for every inserted text."""

import json
import os
import subprocess
import sys

import pytest

from mrc_lab.attacks.rules import AddAnsCtx, AddNegAns, AddSentDiverse, AddSentGenerated, AddSentMod
from mrc_lab.attacks.rules.alteration import spelled
from mrc_lab.attacks.rules.answers import TYPE_OF_ENTITY, TYPE_OF_SENSE, answer_type, is_valid_fake
from mrc_lab.attacks.rules.attacks import Template, distractor
from mrc_lab.attacks.rules.grammar import conjugate, tidy
from mrc_lab.attacks.rules.negation import negated
from mrc_lab.attacks.rules.parsing import parse
from mrc_lab.attacks.rules.statement import SLOT, statement
from mrc_lab.attacks.rules.words import ASKED_BY, FAKE_ANSWERS, NOUNS, STAND_INS
from mrc_lab.data import load_examples
from mrc_lab.examples import Answer, Example
from mrc_lab.language import WORD, boundaries, spacy_model
from mrc_lab.metrics import answer_words, contains_answer, f1

pytestmark = pytest.mark.usefixtures("spacy_model")

ATTACKS = [AddSentGenerated(), AddSentMod(), AddSentDiverse(), AddAnsCtx(), AddNegAns()]
each_attack = pytest.mark.parametrize("attack", ATTACKS, ids=lambda attack: attack.name)


def example(question, marked="The answer is [zinc]."):
    """An example whose gold answer is the part of `marked` in square brackets."""
    start, end = marked.index("["), marked.index("]")
    context = marked.replace("[", "").replace("]", "")
    return Example("1", question, context, [Answer(marked[start + 1 : end], start)])


def parsed(*args):
    return next(parse([example(*args)]))


def shown(text):
    return text and tidy(text.replace(SLOT, "X"))


def texts(attack, examples, seed=0):
    return [edited and edited.insertion.text for edited in attack.write(examples, seed=seed)]


@pytest.fixture(scope="module")
def sample():
    return load_examples("sample", limit=80)


@pytest.fixture(scope="module")
def written(sample):
    return {attack.name: list(attack.write(sample, seed=0)) for attack in ATTACKS}


def pairs(sample, edits):
    found = [(original, edited) for original, edited in zip(sample, edits, strict=True) if edited]
    assert len(found) >= len(sample) / 2
    return found


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("Who painted the ceiling?", "X painted the ceiling."),
        ("When did the miners leave the valley?", "The miners left the valley in X."),
        ("Where was the bell cast?", "The bell was cast in X."),
        ("Why did the ferry stop?", "The ferry stopped because of X."),
        ("What does the mill produce in winter?", "The mill produces X in winter."),
        ("What is the roof made of?", "The roof is made of X."),
        ("What is the name of the old bridge?", "The name of the old bridge is X."),
        ("Which river floods the town?", "The river that floods the town is X."),
        ("What prize did the baker win?", "The prize that the baker won was X."),
        ("In which city did the baker die?", "The city in which the baker died was X."),
        ("In what year was the dam finished?", "The dam was finished in X."),
        ("How many ships did the navy lose?", "The navy lost X ships."),
        ("How many rooms are there in the castle?", "There are X rooms in the castle."),
        ("The choir sang in which cathedral?", "The choir sang in X."),
        ("When the mine closed, who bought the land?", "When the mine closed, X bought the land."),
        ("When was Oslo the capital?", "Oslo was the capital in X."),
        ("The island was once a what?", None),
        ("What did the miners sell to buy what?", None),
        ("Where is the town's mill located?", "The town's mill is located in X."),
        ("Which town is the mill located?", "The town in which the mill is located is X."),
        ("How much did the town pay to mend the dam?", "The town paid X to mend the dam."),
        ("How long did it take to mend the dam?", "It took X to mend the dam."),
        ("What was the first trade Maria learnt?", "The first trade Maria learnt was X."),
        ("What type of boats are used?", "The type of boats that are used include X."),
        ("How else might a baker earn money?", None),
        ("What did the mayor do for the town?", None),
        ("What was there a market for?", None),
        ("Clay can be turned into which of the three wares?", None),
        ("Whose boat sank in the storm?", None),
        ("Is the bridge still open?", None),
    ],
)
def test_a_question_becomes_a_statement(question, expected):
    stated = statement(parsed(question))
    assert shown(stated and spelled(stated, {})) == expected


@pytest.mark.parametrize(
    ("question", "allowed"),
    [
        ("Who built the largest barn?", ["X built the smallest barn."]),
        ("Who bought an expensive car?", ["X bought a cheap car."]),
        ("Who won the race in 1950?", [f"X won the race in {year}." for year in (1946, 1947, 1948)]),
        ("Who won the 21st race?", [f"X won the {n}th race." for n in (17, 18, 19)]),
        ("Who invaded the United States?", [f"X invaded {place}." for place in STAND_INS["place"]]),
        ("Who taught Maria Keller in 1950?", [f"X taught {name} in 1950." for name in STAND_INS["person"]]),
        (
            "According to Keller, who built the largest barn?",
            ["According to Keller, X built the smallest barn."],
        ),
    ],
)
def test_one_thing_is_altered(question, allowed):
    assert shown(distractor(parsed(question), seed=0).text) in allowed


@pytest.mark.parametrize(
    ("question", "frame", "kind"),
    [
        ("Who wrote the story of the ship?", "X wrote the story of the {}.", "artifact"),
        ("Who hired the doctor?", "X hired the {}.", "person"),
        ("Who taught geometry?", "X taught {}.", "mass"),
    ],
)
def test_the_last_noun_gives_way_to_a_listed_one_and_never_to_a_near_synonym(question, frame, kind):
    written = {shown(distractor(parsed(question), seed).text) for seed in range(8)}
    assert written <= {frame.format(noun) for noun in NOUNS[kind]}


def test_a_question_with_nothing_to_alter_is_skipped():
    assert texts(AddSentGenerated(), [example("Who said so?")]) == [None]


def test_a_stand_in_is_never_a_name_from_the_passage():
    *present, last = STAND_INS["person"]
    passage = f"[Ida] taught them. So did {', '.join(present)} and {last}."
    assert texts(AddSentGenerated(), [example("Who taught Maria Keller?", passage)]) == [None]


@pytest.mark.parametrize(
    ("question", "passage", "expected"),
    [
        ("Who dug the well?", "It was dug by [Maria Keller].", "person"),
        ("When did it open?", "It opened in [1902].", "year"),
        ("When did it open?", "It opened on [4 July 1902].", "date"),
        ("Which country sold it?", "It was sold by [Peru].", "country"),
        ("What is the name of the river?", "The town is on the [Wend].", "water"),
        ("How much did it cost?", "It cost [$400].", "money"),
        ("How many bells are there?", "There are [five] bells.", "small count"),
        ("How long did it last?", "It lasted [six weeks].", "duration"),
        ("What did they mine?", "They mined the [zinc].", "material"),
        ("What did the fall damage?", "It damaged his [kidney].", "organ"),
        ("What did she defend?", "She defended a [theory].", "idea"),
        ("What did they do next?", "Next they [sold the farm].", "activity"),
        ("What is the custom called?", "The custom is called [gleaning].", "term"),
    ],
)
def test_answer_types(question, passage, expected):
    parse = parsed(question, passage)
    assert answer_type(parse) == expected


@pytest.mark.parametrize(
    ("passage", "expected"),
    [
        ("The dam was built in [1902].", "The dam was not built in X."),
        ("The navy lost [five] ships.", "The navy did not lose X ships."),
        ("The town sells [wool].", "The town does not sell X."),
        ("[The miners] have left the town.", "X has not left the town."),
        ("[Maria Keller], the first mayor, opened the dam.", "X did not open the dam."),
        ("[Maria Keller] opened the dam and planted the wood.", "X did not open the dam."),
        ("The dam, which was built by [Maria Keller], is old.", "The dam, which was not built by X, is old."),
        ("The dam, built by [Maria Keller], is large.", "The dam, not built by X, is large."),
        ("The king signed the treaty of [1902].", None),
        ("The dam was never shown to [Maria Keller].", None),
        ("The dam has leaked since [1902].", None),
        ("In [1902], the miners left.", "In X, the miners did not leave."),
        ("Oslo is the capital of [Norway].", "Oslo is not the capital of X."),
        ("In the spring, [the miners] left.", "In the spring, X did not leave."),
        ("By selling [wool], the town grew rich.", None),
        ("With help from [Maria Keller], the town built a dam.", None),
        ("The town mourned the death of [Maria Keller].", None),
        ("The town sent letters about plans for trade in [wool].", None),
        ("The boom was ended by the loss of the fleet in [1902].", None),
        ("The town had built a dam by [1902].", None),
        ("Maria Keller (born in [1902]) was a painter.", None),
        ("The town sells cloth, including [wool].", None),
        ("The town was burned, in a series of [five] raids.", None),
    ],
)
def test_negation_reaches_the_answer_or_gives_up(passage, expected):
    assert shown(negated(parsed("What is it?", passage))) == expected


@pytest.mark.parametrize(
    ("question", "passage", "expected"),
    [
        (
            "Whose death did they mourn?",
            "They mourned the death of [Ida].",
            "They did not mourn the death of X.",
        ),
        ("Who died?", "They mourned the death of [Ida].", None),
        ("How many rooms?", "The inn has [over forty] rooms.", "The inn does not have exactly X rooms."),
        ("What share voted?", "[40%] of the miners were paid.", "X of the miners were not paid."),
        ("How long was it?", "The siege lasted [five years].", "The siege did not last exactly X."),
        ("Who made it?", "The best piece is the lamp by [Maria Keller].", None),
        (
            "Who fell?",
            "The floor broke under [Maria Keller], causing her to fall.",
            "The floor did not break under X.",
        ),
        ("Who won?", "[The Otters] easily won the cup.", "X did not win the cup."),
    ],
)
def test_a_denial_leaves_the_question_open(question, passage, expected):
    assert shown(negated(parsed(question, passage))) == expected


def test_an_editors_note_is_dropped():
    noted = Example(
        "1", "What is sold?", "The town sells wool, [citation needed] at fairs.", [Answer("wool", 15)]
    )
    assert "[" not in negated(next(parse([noted])))


def test_a_misspelt_question_or_a_broken_bracket_is_skipped():
    assert texts(AddSentGenerated(), [example("Who built the largest bqarnx?")]) == [None]
    assert Template(f"The mill) sold {SLOT}", "material").filled(["copper"], example("What?")) is None


def test_the_slot_never_swallows_the_comma_and_space_before_it():
    passage = "In the final[, the Otters] easily won the first two games."
    assert "final, X " in shown(negated(parsed("Who won?", passage)))


def test_a_negative_question_is_not_answered_by_a_negation():
    assert texts(AddNegAns(), [example("Who did not sign?", "[Maria Keller] refused the offer.")]) == [None]


def test_addansctx_removes_every_mention_of_the_answer():
    passage = "It rained. The mill sold [wool], and Wool paid for the woollen flags. Then it shut."
    assert texts(AddAnsCtx(), [example("What was sold?", passage)]) == [
        "The mill sold, and paid for the flags."
    ]
    assert texts(AddAnsCtx(), [example("What was sold?", "It rained. It was [wool].")]) == [None]


@pytest.mark.parametrize(
    ("verb", "did", "does"),
    [("stop", "stopped", "stops"), ("carry", "carried", "carries"), ("visit", "visited", "visits"),
     ("occur", "occurred", "occurs"), ("teach", "taught", "teaches"), ("have", "had", "has")],
)  # fmt: skip
def test_conjugation(verb, did, does):
    assert (conjugate(verb, "did"), conjugate(verb, "does")) == (did, does)


def test_gold_answers_are_found_after_normalisation():
    navy = example("Who came?", "Then [the U.S. Navy] came.")
    assert contains_answer("A US navy ship left.", navy)
    assert not contains_answer("The navy left.", navy)
    assert not is_valid_fake("the Danish navy", navy)
    assert is_valid_fake("the Danish army", navy)


def test_every_type_has_fake_answers_and_the_two_halves_are_disjoint():
    assert {*ASKED_BY, *TYPE_OF_ENTITY.values(), *TYPE_OF_SENSE.values()} <= FAKE_ANSWERS.keys()
    assert min(map(len, FAKE_ANSWERS.values())) >= 4
    even, odd = ({fake for fakes in FAKE_ANSWERS.values() for fake in fakes[half::2]} for half in (0, 1))
    assert not even & odd


@each_attack
def test_no_text_holds_a_gold_answer_and_the_passage_survives(attack, sample, written):
    for original, edited in pairs(sample, written[attack.name]):
        insertion = edited.insertion
        assert (insertion.attack, insertion.source_id) == (attack.name, original.id)
        rest = edited.context[: insertion.start] + edited.context[insertion.end :]
        assert rest.split() == original.context.split()
        for gold in original.answers:
            assert gold.text.lower() not in insertion.text.lower()
            assert " ".join(answer_words(gold.text)) not in " ".join(answer_words(insertion.text))


def test_positions(sample, written):
    for name in ("addsent-generated", "addansctx", "addnegans"):
        assert all(e.context.startswith(o.context) for o, e in pairs(sample, written[name]))
    assert all(edited.insertion.start == 0 for _, edited in pairs(sample, written["addsentmod"]))
    places = [
        (min(edited.insertion.start, len(original.context)), boundaries(original))
        for original, edited in pairs(sample, written["addsentdiverse"])
    ]
    assert all(start in allowed for start, allowed in places)
    assert len({allowed.index(start) for start, allowed in places}) >= 4


def test_addsent_generated_alters_the_question_and_its_fake_answer_scores_zero(sample, written):
    for original, edited in pairs(sample, written["addsent-generated"]):
        (parse_,) = parse([original])
        template = distractor(parse_, seed=0)
        unaltered = spelled(statement(parse_), {})
        assert set(WORD.findall(template.text.lower())) - set(WORD.findall(unaltered.lower()))
        used = [fake for fake in FAKE_ANSWERS[template.kind] if fake.lower() in edited.insertion.text.lower()]
        assert min(f1(fake, original) for fake in used) == 0


def test_addsentmod_never_repeats_addsent_generated(written):
    both = [
        (a, b) for a, b in zip(written["addsent-generated"], written["addsentmod"], strict=True) if a and b
    ]
    assert both and all(a.insertion.text != b.insertion.text for a, b in both)


def test_addsentdiverse_takes_its_fakes_from_the_other_examples_by_type():
    person = example("Who built the largest barn?", "It was built by [Maria Keller].")
    others = [example("Who sang?", "Then [Ida Moss] sang."), example("When was it?", "It was in [1902].")]
    assert texts(AddSentDiverse(), [person, *others])[0] == "Ida Moss built the smallest barn."
    assert texts(AddSentDiverse(), [person]) == [None]


@pytest.mark.parametrize("attack", [a for a in ATTACKS if a.name != "addsentdiverse"], ids=lambda a: a.name)
def test_a_text_does_not_depend_on_the_other_examples(attack, sample, written):
    assert list(attack.write(sample[::-7], seed=0)) == written[attack.name][::-7]


def test_the_seed_matters(sample):
    assert texts(AddSentGenerated(), sample[:10], seed=0) != texts(AddSentGenerated(), sample[:10], seed=1)


def test_another_process_writes_the_same_and_imports_spacy_late(written):
    script = (
        "import json, sys, mrc_lab, mrc_lab.attacks.rules as rules\n"
        "assert not {'spacy', 'nltk'} & sys.modules.keys()\n"
        "sample = mrc_lab.load_examples('sample', limit=80)\n"
        "print(json.dumps([e and e.id for e in rules.AddSentDiverse().write(sample, seed=0)]))"
    )
    environment = os.environ | {"PYTHONHASHSEED": "12345"}
    run = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, check=True)
    assert json.loads(run.stdout) == [edited and edited.id for edited in written["addsentdiverse"]]


@each_attack
def test_other_languages_and_unusable_examples_are_skipped(attack):
    examples = [
        example("谁建造了这座桥？", "这座桥由[李明]建造。"),
        example("Кто построил мост?", "Мост построил [Иван] в 1902 году."),
        example("Wer baute die Brücke?", "Die Brücke wurde von [Maria Keller] gebaut."),
        example("Who built the largest barn?", "the barn " * 400 + "[Ida] built"),
        example("???", "[!!!]"),
        Example("1", "Who built the largest barn?", "Nobody knows."),
    ]
    with pytest.warns(UserWarning, match="for English"):
        assert texts(attack, examples) == [None] * len(examples)
    assert texts(attack, []) == []


@each_attack
def test_odd_input_never_crashes(attack):
    questions = [
        "What",
        "How?",
        "When",
        "Which of",
        "how many",
        "Who is",
        "What did",
        "In what",
        ", who ,",
        "the",
    ]
    questions += [
        "What else",
        "It is what kind of",
        "Who\n\tbuilt  the 🙂 Barn\0?",
        "What is ² of 0?",
        "Who? Why?",
    ]
    passages = [
        "[The]",
        "The [ ba]rn\0 was \\1 built.",
        "And (the [)] is.",
        "It is in [the \n\n]Barn.",
        "[Go]!",
    ]
    examples = [example(question, passage) for question in questions for passage in passages]
    assert len(texts(attack, examples)) == len(examples)


def test_only_the_question_and_the_answer_sentence_are_parsed(monkeypatch):
    seen, pipe = [], spacy_model().pipe
    monkeypatch.setattr(spacy_model(), "pipe", lambda batch: seen.extend(batch) or pipe(batch))
    passage = "It rained. " * 500 + "The barn was built by [Ida]. " + "It snowed. " * 500
    assert texts(AddSentGenerated(), [example("Who built the largest barn?", passage)]) != [None]
    assert seen == ["Who built the largest barn ?", "The barn was built by Ida."]


def test_coverage_of_addsents_questions(public_data):
    clean = [e for e in load_examples("addonesent", limit=200) if not e.is_attacked]
    for attack, floor in ((AddSentGenerated(), 0.75), (AddNegAns(), 0.4), (AddAnsCtx(), 0.95)):
        assert sum(map(bool, texts(attack, clean))) >= floor * len(clean), attack.name
