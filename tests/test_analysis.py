import math

import pandas as pd
import pytest
import torch
from tiny import SAMPLE, StudentReader, marked

import mrc_lab as lab
from mrc_lab.analysis.distance import band, distance, outcomes
from mrc_lab.analysis.similarity import AXES, covered, similarities
from mrc_lab.examples import Prediction


def test_similarity_is_the_cosine_of_summed_vectors():
    reader = StudentReader(["north", "east", "Up"], width=3)
    reader.embed.weight.data = torch.tensor([[0.0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]])
    example = marked("Up [north]. Up east.", question="east east?")
    # In front, and with no full stop, the text must still stay out of the answer's sentence.
    table = similarities(reader, [example, example.insert("north east", 0)])
    assert table.to_numpy().tolist() == [pytest.approx([1 / 2, 1 / math.sqrt(2)])]


def test_coverage_is_within_a_circle():
    test = pd.DataFrame([(0.53, 0.53), (0.54, 0.54), (0.9, 0.14)], columns=AXES)
    training = pd.DataFrame([(0.5, 0.5), (0.9, 0.1)], columns=AXES)
    assert covered(test, training).tolist() == [True, False, True]
    assert not covered(test, training[:0]).any()


@pytest.mark.parametrize(
    ("span", "expected"),
    [((0, 3), 6), ((4, 9), 1), ((4, 10), 0), ((10, 11), 0), ((12, 14), 1), ((18, 21), 6)],
)
def test_distance_counts_characters_and_is_zero_only_for_an_overlap(span, expected):
    example = marked("[One] two. Some end.").insert("XYZ", 9)  # characters 9 to 12
    assert distance(Prediction(example.id, "", *span, 1.0, example)) == expected


def test_the_bands_hold_their_edges():
    assert list(band([0, 1, 25, 26, 200, 201])) == ["0", "1-25", "1-25", "26-50", "101-200", "over 200"]


def test_outcomes_has_a_row_for_each_text_and_reader(trained):
    results = lab.attack(trained, [*SAMPLE[:3], marked("It is [Quill].", question="Quill?")], "copy")
    table = outcomes({("a", "copy"): results, ("b", "copy"): results}, trained)
    assert list(table.reader) == ["a"] * 3 + ["b"] * 3  # the last question is skipped
    assert list(table.outcome[:3]) == [result.status for result in results[:3]]
    assert (table.question_similarity > table.answer_similarity).all()
