import math

import pytest
import tiny
import torch
from tiny import SAMPLE, FavouriteWordReader, marked

from mrc_lab.defences.distillation import Teacher
from mrc_lab.language import boundaries


def test_taking_a_text_out_gives_the_clean_passage():
    for example in SAMPLE[:20]:
        for position in boundaries(example):
            assert example.insert("Not so.", position).without_insertions()[0].context == example.context


def test_the_loss_on_worked_numbers():
    teacher = FavouriteWordReader({"Ida": math.log(3), "Tom": 0.0, "Zed": 9.0})
    student = FavouriteWordReader({"Ida": math.log(2), "Tom": 0.0, "Zed": math.log(5)})
    encoded = [student.encode(marked("[Ida] Tom").insert("Zed", 4))]
    # Without Zed, the teacher gives Ida 3/4 and Tom 1/4. The student gives them 2/8 and 1/8.
    imitation, gold = -(0.75 * math.log(2 / 8) + 0.25 * math.log(1 / 8)), -math.log(2 / 8)
    assert Teacher(teacher, 0.8).loss(student, encoded).item() == pytest.approx(0.8 * imitation + 0.2 * gold)


@pytest.mark.parametrize("position", [0, None])
def test_the_teacher_believes_nothing_of_the_inserted_text(reader, position):
    attacked = [reader.encode(e.insert("It was Tom Reed.", position)) for e in SAMPLE[:7:6]]
    beliefs = Teacher(reader, 1).beliefs(attacked)
    torch.testing.assert_close(beliefs.sum(-1), torch.ones(2, 2))
    for source, belief in zip(attacked, beliefs.unbind(1), strict=True):
        added = source.example.insertion
        assert not belief[:, source.passage.covering(added.start, added.end)].any()


def test_a_reader_has_nothing_to_learn_from_itself_on_a_clean_passage():
    reader = tiny.student().double()
    Teacher(reader, 1).loss(reader, [reader.encode(example) for example in SAMPLE[:3]]).sum().backward()
    assert max(parameter.grad.abs().max() for parameter in reader.parameters()) < 1e-12
