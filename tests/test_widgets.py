"""The widgets' controllers, driven as their controls would drive them. test_browser.py has the real page."""

import sys
import threading
from html import unescape
from types import SimpleNamespace

import pytest
from tiny import SAMPLE, FavouriteWordReader, marked

import mrc_lab as lab
from mrc_lab.analysis.distance import outcomes
from mrc_lab.views import attack_lab, fool_it, plots
from mrc_lab.views.attack_lab import AttackLab
from mrc_lab.views.attack_picture import attack_picture
from mrc_lab.views.explorer import Explorer, explorer_picture
from mrc_lab.views.fool_it import FoolIt, answers_picture
from mrc_lab.views.picture import as_png

HOSTILE = marked("A <script>alert(1)</script> costs $x^$ for [Quill]. =1+1", question="Who <script> $x^$?")


@pytest.fixture
def panel(trained):
    panel = AttackLab(trained, [SAMPLE[0], HOSTILE])
    panel.early.value, panel.settings["max_steps"].value = False, 3
    return panel


def run_to_the_end(panel):
    panel.buttons["Run"].click()
    panel.worker.join()


def test_the_lab_shows_the_plain_calls_picture_for_its_sliders(panel, trained):
    panel.settings["lambda_q"].value, panel.settings["length"].value = 4, 6
    run_to_the_end(panel)
    attack = lab.GradientAttack.paper(lambda_q=4, lambda_a=10, length=6, max_steps=3, threshold=None)
    picture = attack_picture(trained, SAMPLE[0], attack)
    assert (panel.html.value, bytes(panel.image.value)) == (picture.html, picture.png)
    assert "Finished at step 2" in panel.status.value and not panel.buttons["Run"].disabled


def test_on_colab_the_click_itself_does_the_work(panel, monkeypatch):
    monkeypatch.setitem(sys.modules, "google.colab", object())
    panel.buttons["Run"].click()
    assert panel.worker.ident is None and "Finished at step 2" in panel.status.value


def test_runs_stay_for_replay_until_reset(panel):
    run_to_the_end(panel)
    first = panel.html.value
    panel.settings["length"].value = 2
    run_to_the_end(panel)
    assert len(panel.shown.options) == 2 and "slot 2" not in panel.html.value
    panel.shown.index = 0
    assert panel.html.value == first
    panel.replay.value = 0
    assert panel.html.value != first
    panel.buttons["Reset"].click()
    assert not panel.shown.options and panel.settings["length"].value == 10


def test_stop_ends_a_run_in_the_middle(panel, monkeypatch):
    reached, clicked, frames = threading.Event(), threading.Event(), attack_lab.frames

    def pausing(*arguments):
        for frame in frames(*arguments):
            if frame.step.number == 2:
                reached.set()
                clicked.wait(60)
            yield frame

    monkeypatch.setattr(attack_lab, "frames", pausing)
    panel.settings["max_steps"].value = 200
    panel.buttons["Run"].click()
    assert reached.wait(60) and panel.buttons["Run"].disabled
    panel.buttons["Stop"].click()
    clicked.set()
    panel.worker.join()
    assert "Stopped at step 2" in panel.status.value and len(panel.runs[0]) == 3


def test_errors_are_a_sentence_and_the_lab_goes_on(panel, monkeypatch):
    panel.picker.answer.value = "Nobody <b>"
    panel.buttons["Run"].click()
    assert "Nobody &lt;b&gt;” is not in the passage" in panel.status.value
    panel.picker.answer.value = "Tobias Renn"
    with monkeypatch.context() as patch:
        patch.setattr(attack_lab, "frames", lambda *_: 1 / 0)
        run_to_the_end(panel)
    assert "That did not work. division by zero" in panel.status.value
    run_to_the_end(panel)
    assert panel.runs[0][0].step.original.answers[0].text == "Tobias Renn"


def test_fool_it_puts_the_sentence_where_the_slider_says(trained):
    panel = FoolIt({"only": trained}, SAMPLE[:2])
    panel.sentence.value, panel.place.value = "Edwin Marsh did.", 1
    edited = SAMPLE[0].insert("Edwin Marsh did.", SAMPLE[0].context.index("The lighthouse was"))
    assert panel.html.value == answers_picture({"only": trained}, edited).html
    panel.picker.choice.index = 1
    assert SAMPLE[1].question in panel.html.value


def test_the_lab_ends_at_a_win_and_its_status_follows_what_is_shown():
    reader = FavouriteWordReader({"Ida": 5.0, "time": 9.0, "water": 2.0, "the": 0.0, "Ben": 1.0})
    panel = AttackLab(
        reader, [marked("It was [Ida].", "Who is it?"), marked("Ida saw [Ben].", "Whom?", id="b")]
    )
    run_to_the_end(panel)
    assert [frame.fooled for frame in panel.runs[0]] == [False] * (len(panel.runs[0]) - 1) + [True]
    assert len(panel.runs[0]) < 14 and "fools the reader" in panel.status.value
    panel.picker.choice.index = 1
    run_to_the_end(panel)
    assert "wrong without it" in panel.status.value and "fool" not in panel.html.value
    assert "Who is it?" in panel.shown.options[0] and "Whom?" in panel.shown.options[1]
    panel.shown.index = 0
    assert "fools the reader" in panel.status.value and "The text fools the reader" in panel.html.value


def test_a_new_lab_stops_the_old_ones_attack(panel, trained):
    panel.settings["max_steps"].value = 200
    panel.buttons["Run"].click()
    AttackLab(trained, SAMPLE[:1])
    assert not panel.worker.is_alive() and len(panel.runs[0]) < 200


def test_fool_it_shows_the_clean_answer_and_forgets_its_verdict_after_an_error(trained):
    panel = FoolIt({"only": trained}, SAMPLE[:1])
    panel.sentence.value = "Martha Quill sang."
    assert (
        "Without the sentence: “Martha Quill”" in panel.html.value and "may be invalid" in panel.status.value
    )
    panel.picker.answer.value = "Nobody"
    assert not panel.html.value and "did not work" in panel.status.value


def test_fool_it_never_approves_a_sentence_that_its_check_lets_pass(trained, monkeypatch):
    monkeypatch.setattr(fool_it, "objection", lambda *_: None)
    panel = FoolIt({"only": trained}, SAMPLE[:1])
    panel.sentence.value = "The lighthouse was designed by Edwin Marsh."
    assert "for you to judge" in panel.status.value and "only if “Martha Quill”" in panel.status.value


@pytest.fixture
def table(trained):
    runs = {("r", name): lab.attack(trained, SAMPLE[:8], name) for name in ("copy", "random")}
    return outcomes(runs, trained)


def click(trace, index):
    trace._dispatch_on_click(SimpleNamespace(point_inds=[index]), None)


def test_the_explorer_marks_what_was_picked_and_nothing_else(table):
    panel = Explorer(table)
    points = panel.figure.data[1]
    click(points, 2)
    assert (panel.ring.x, panel.ring.y) == ((points.x[2],), (points.y[2],))
    click(panel.bars, 1)
    assert not panel.ring.x and panel.bars.marker.color[:3] == ("silver", "black", "silver")
    panel.filters["attack"].value = "copy"
    assert set(panel.bars.marker.color) == {"silver"}


def test_an_attack_has_one_name_and_its_own_colour_in_the_explorer(table):
    panel = Explorer(table)
    copy, random = panel.figure.data[:2]
    menu = [label for label, _ in panel.filters["attack"].options]
    assert menu == ["(all)", unescape(copy.name), unescape(random.name)]
    assert copy.name in panel.html.value and copy.marker.color != random.marker.color


def test_the_explorer_filters_and_goes_from_a_bar_or_a_point_to_its_examples(table):
    panel = Explorer(table)
    panel.filters["attack"].value = "random"
    assert panel.html.value == explorer_picture(table, attack="random").html
    for trace in (panel.figure.data[1], panel.bars):
        reached = []
        for index, place in enumerate(trace.x):
            click(trace, index)
            reached += list(panel.selected.index)
            assert set(panel.selected.band if trace.type == "bar" else panel.selected.answer_similarity) <= {
                place
            }
        assert sorted(reached) == list(table.index[table.attack == "random"])
    panel.filters["outcome"].options = ["no such outcome"]
    panel.filters["outcome"].index = 0
    assert f"0 of {len(table)} texts" in panel.status.value


def test_a_users_text_stays_text_in_every_widget(panel, trained):
    panel.picker.choice.index = 1
    run_to_the_end(panel)
    table = outcomes({("<script>", "$x^$"): lab.attack(trained, [HOSTILE], "copy")}, trained)
    for widget in (panel, FoolIt({"<script>": trained}, [HOSTILE]), Explorer(table)):
        assert "did not work" not in widget.status.value
        assert "&lt;script&gt;" in widget.html.value and "<script>" not in widget.html.value
    assert "$" not in widget.figure.data[0].name and explorer_picture(table).png


def test_a_dollar_sign_in_a_plot_is_no_formula():
    for ax in (
        plots.span_probabilities(["$x^$"], [1], [1], title="$x^$"),
        plots.slot_weights([[1.0]], [" $x^$"], title="$x^$"),
        plots.distance_shares({"$x^$": [0, 9]}, title="$x^$"),
        plots.intervals({"$x^$": (2, 1, 3)}, label="$x^$", title="$x^$"),
    ):
        assert as_png(ax.figure).startswith(b"\x89PNG")  # as a formula it would not parse
