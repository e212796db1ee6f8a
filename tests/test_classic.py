"""Each classic reader's own mechanism, on a case small enough to work by hand from its equations."""

from dataclasses import replace
from math import cos, e, log, sin, tanh

import pytest
import tiny
import torch
from tiny import marked
from torch import nn, tensor
from torch.testing import assert_close

import mrc_lab as lab
from mrc_lab._runtime.cache import Cached
from mrc_lab.readers.batch import Batch
from mrc_lab.readers.classic import ABLATION, PRESETS, documentqa, features, fusionnet, layers, qanet
from mrc_lab.readers.classic.annotation import ENTITIES, TAGS
from mrc_lab.readers.classic.vectors import glove_vectors

PASSAGE = tensor([[[1.0, 0], [0, 2]]])
QUESTION = tensor([[[1.0, 0], [0, 1], [9, 9]]])  # the last word is padding
MASK, QUESTION_MASK = tensor([[True, True]]), tensor([[True, True, False]])


def softmax(*scores):
    return [e**score / sum(e**other for other in scores) for score in scores]


def identity(linear):
    linear.weight.data = torch.eye(*linear.weight.shape)
    if linear.bias is not None:
        linear.bias.data.zero_()


def dot_product(trilinear):
    trilinear.weight.data = tensor([[0.0, 0], [0, 0], [1, 1]])


def batch_of(reader, example):
    return Batch(reader.windows(reader.encode(example), 0), reader.device)


@pytest.mark.parametrize(
    ("activation", "scores"),
    [(nn.ReLU(), [(1, 0), (0, 2)]), (nn.Tanh(), [(tanh(1) ** 2, 0), (0, tanh(2) * tanh(1))])],
)
def test_drqa_aligns_each_word_with_the_question(activation, scores):
    align = layers.AlignedQuestion(2, activation)
    identity(align.project[0])
    assert_close(align(PASSAGE, QUESTION, QUESTION_MASK)[0], tensor([softmax(*row) for row in scores]))


def test_drqa_sums_the_question_up():
    summary = layers.Summary(2)
    summary.score.weight.data = tensor([[log(3), 0]])
    assert_close(summary(QUESTION, QUESTION_MASK), tensor([[0.75, 0.25]]))


def test_drqas_features_mark_the_right_words():
    reader = tiny.classic("drqa")
    passage = "Ada sold big houses in [Paris] , and Houses in Rome sold ."
    batch = batch_of(reader, marked(passage, "Where did Ada buy large houses?"))
    words = [word.text for word in features.passage_words(batch.windows[0])]

    def flagged(name):
        return [w for w, on in zip(words, features.flags(batch, None, [name])[0], strict=True) if on]

    assert flagged("match_cased") == ["Ada", "houses"]
    assert flagged("match_uncased") == ["Ada", "houses", "Houses"]
    assert flagged("synonym") == ["big"] and flagged("antonym") == ["sold", "sold"]
    assert {"Paris", "Rome"} <= set(flagged("new_entity")) <= {"Paris", "Rome", "Houses"}
    frequency = features.term_frequency(batch, None)[0, :, 0] * len(words)
    assert_close(frequency, tensor([1.0, 2, 1, 2, 2, 1, 1, 1, 2, 2, 1, 2, 1]))
    assert TAGS[features.labels(batch, None, "tag", len(TAGS))[0, 2].argmax() - 1] == "JJ"
    assert ENTITIES[features.labels(batch, None, "entity", len(ENTITIES))[0, 5].argmax() - 1] == "GPE"

    batch = batch_of(reader, marked("She [built] it.", "Who builds?"))
    assert features.flags(batch, None, ["match_uncased", "match_lemma"])[0, 1].tolist() == [0, 1]


def test_each_ablation_row_changes_what_drqa_reads():
    def inputs(name, **shape):
        return tiny.classic(name, **shape).read_passage.layers[0].rightward.input_size

    whole = inputs("drqa")
    assert [inputs(name) - whole for name in ABLATION] == [0, -1, -3, 1, 1, 1, 2, 0]
    assert isinstance(tiny.classic("drqa-tanh").align.project[1], nn.Tanh)
    assert whole - inputs("drqa", aligned_question=False) == 16
    bare = dict.fromkeys(["term_frequency", "tags", "entities", "aligned_question"], False)
    assert inputs("drqa-no-match", **bare) == 16
    assert tiny.classic("drqa-no-match", **bare).predict(tiny.SAMPLE[:1])[0].text


def test_the_recurrent_layer_is_torchs_own_on_packed_sequences():
    ours, theirs = layers.BiRNN(3, 4), nn.LSTM(3, 4, batch_first=True, bidirectional=True)
    theirs.load_state_dict(
        ours.rightward.state_dict() | {f"{k}_reverse": v for k, v in ours.leftward.state_dict().items()}
    )
    tokens, mask = torch.randn(2, 5, 3), torch.arange(5) < tensor([[5], [2]])
    packed = nn.utils.rnn.pack_padded_sequence(tokens, [5, 2], batch_first=True)
    expected = nn.utils.rnn.pad_packed_sequence(theirs(packed)[0], batch_first=True)[0]
    assert_close(ours(tokens, mask)[mask], expected[mask])


def test_bidafs_similarity_and_highway():
    similarity = layers.Trilinear(2)
    similarity.weight.data = tensor([[1.0, 2], [3, 4], [5, 6]])
    assert similarity(tensor([[[1.0, 2]]]), tensor([[[3.0, 4]]])) == (1 + 4) + (9 + 16) + (15 + 48)
    highway = layers.Highway(1)
    highway.transform.weight.data, highway.transform.bias.data = tensor([[5.0]]), tensor([0.0])
    highway.gate.weight.data, highway.gate.bias.data = tensor([[0.0]]), tensor([log(3)])
    assert_close(highway(tensor([[2.0], [-2]])), tensor([[0.75 * 10 + 0.25 * 2], [0.25 * -2]]))


def test_bidaf_attends_in_both_directions():
    flow = layers.AttentionFlow(2)
    dot_product(flow.similarity)  # S = [[1, 0], [0, 2]]
    (a, b), (c, d), (first, second) = softmax(1, 0), softmax(0, 2), softmax(1, 2)
    expected = [[1, 0, a, b, a, 0, first, 0], [0, 2, c, d, 0, 2 * d, 0, 2 * 2 * second]]
    assert_close(flow(PASSAGE, QUESTION, MASK, QUESTION_MASK)[0], tensor(expected))


def test_qanets_context_query_attention():
    attention = qanet.ContextQueryAttention(2)
    dot_product(attention.similarity)  # S is symmetric, so its columns' softmax is its rows'
    (a, b), (c, d) = softmax(1, 0), softmax(0, 2)
    expected = [[1, 0, a, b, a, 0, a * a + b * c, 0], [0, 2, c, d, 0, 2 * d, 0, 4 * (c * b + d * d)]]
    assert_close(attention(PASSAGE, QUESTION, MASK, QUESTION_MASK)[0], tensor(expected))


def test_qanets_convolution_and_positions():
    convolution = qanet.SeparableConvolution(2, 3)
    convolution.depthwise.weight.data = tensor([[1.0, 10, 100], [2, 20, 200]]).view(2, 1, 1, 3)
    identity(convolution.pointwise)
    assert convolution(QUESTION, QUESTION_MASK)[0, :2].tolist() == [[10, 200], [1, 20]]
    assert_close(qanet.positions(torch.zeros(1, 3, 4))[2], tensor([sin(2), cos(2), sin(0.02), cos(0.02)]))


def test_qanet_drops_deeper_layers_more_often():
    shape = qanet.QANet.Shape(width=2, heads=1, last_survival=0.2)
    encoder, ran = qanet.Encoder(shape, blocks=1, convolutions=2, kernel=3), []
    for i, layer in enumerate(encoder.layers):
        layer.register_forward_hook(lambda *_, i=i: ran.append(i))
    torch.manual_seed(0)
    for _ in range(400):
        encoder(PASSAGE, MASK)
    assert [ran.count(i) / 400 for i in range(4)] == pytest.approx([0.8, 0.6, 0.4, 0.2], abs=0.08)


def test_fusionnets_attention_is_symmetric_with_a_diagonal():
    scores = fusionnet.FullyAware(3, 2)
    scores.project.weight.data, scores.diagonal.data = tensor([[1.0, 1, 0], [0, 1, -1]]), tensor([2.0, 10])
    x, y = tensor([[[1.0, 2, 1], [1, 0, 5]]]), tensor([[[0.0, 4, 1]]])  # U x = (3, 1), (1, -5); U y = (4, 3)
    assert scores(x, y).tolist() == scores(y, x).mT.tolist() == [[[3 * 2 * 4 + 1 * 10 * 3], [1 * 2 * 4]]]


def test_variational_dropout_drops_a_feature_at_every_token():
    torch.manual_seed(0)
    dropped = layers.VariationalDropout(0.5)(torch.ones(2, 7, 50))
    assert (dropped == dropped[:, :1]).all() and set(dropped.unique().tolist()) == {0, 2}


def test_documentqas_words_attend_to_each_other_and_never_to_themselves():
    attention = documentqa.ResidualSelfAttention(1, nn.Identity())
    attention.read.forward = lambda tokens, mask: tokens
    attention.join.weight.data, attention.join.bias.data = torch.eye(6)[2:4], torch.zeros(2)
    assert attention(PASSAGE, MASK)[0].tolist() == [[1, 2], [1, 2]]  # each word plus the other


def test_documentqa_selects_normalises_across_paragraphs_and_sums_over_mentions():
    reader = tiny.classic("documentqa", paragraphs=2)
    reader.forward = lambda batch, soft=None: (torch.zeros(batch.passage.shape),) * 2
    text = "[Ida] built barns\n\nRivers run dry here\n\nOld barns had Ida inside"
    source = reader.encode(marked(text, "Who built barns?"))
    expected = [1 / 8] * 3 + [0] * 4 + [1 / 8] * 5
    assert_close(reader.log_probs([source]).start[0].exp(), tensor(expected))
    assert_close(reader.loss([source]), tensor([-log(2 / 8)]))
    # A gold answer must not choose paragraphs when the reader is tested, and must when it is trained.
    hidden = reader.encode(replace(source.example, answers=[lab.Answer("dry", text.index("dry") - 2)]))
    assert [len(reader.train(mode).windows(hidden, 0)) for mode in (False, True)] == [2, 3]


def test_the_contextual_encoder_mixes_its_layers_and_stays_frozen():
    reader, example = tiny.classic("documentqa-contextual"), marked("The [lighthouse] was lit")
    encoder = reader.encoder
    encoder.layer_weights.data, encoder.scale.data = tensor([1.0, 2, 5]).log(), tensor(8.0)
    inputs = encoder.tokenizer(example.context, return_tensors="pt")
    low, middle, high = encoder.model(**inputs, output_hidden_states=True).hidden_states
    assert_close(encoder(batch_of(reader, example), None)[0], (low + 2 * middle + 5 * high)[:, 1:-1])
    trained = lab.train(reader, [example], validation=[], epochs=2).reader.encoder
    assert_close(trained.model.state_dict(), encoder.model.state_dict(), atol=0, rtol=0)
    assert not torch.equal(trained.layer_weights, encoder.layer_weights)


def test_the_retriever_weighs_rare_words_and_word_pairs():
    documents = ["york is new", "new york is", "is it new or is it old", "a quill"]
    assert lab.Retriever(documents).rank(["New York", "Is it a quill?"], k=1) == [[1], [3]]
    assert lab.Retriever(documents, bigrams=False).rank(["New York"], k=2) == [[0, 1]]
    assert lab.Retriever(documents).ask("New York", k=2).context == "new york is\n\nyork is new"


@pytest.mark.parametrize("name", [name for name in PRESETS if name != "documentqa-contextual"])
def test_every_preset_reads_at_its_published_size(name, tmp_path, spacy_model):
    (tmp_path / "glove.txt").write_text("the 1 0\nlighthouse 0 1\n")
    published, small = (
        lab.new_reader(name, size=size, vectors=tmp_path / "glove.txt") for size in ("published", "small")
    )
    assert published.predict(tiny.SAMPLE[:1])[0].text
    assert sum(p.numel() for p in small.parameters()) < sum(p.numel() for p in published.parameters())


@pytest.mark.parametrize(
    "content",
    [b"a 1 2\n. . 3 4\n", b"\xef\xbb\xbfa 1 2\r\n. . 3 4\r\n\r\n", b"2 2\na\t1\t2 \n. . 3 4\na 5 6"],
)
def test_a_glove_file_as_it_is_found(content, tmp_path):
    (tmp_path / "v.txt").write_bytes(content)
    words = glove_vectors(tmp_path / "v.txt")
    assert words.matrix[[words.row(w) for w in ("A", ". .", "b")]].tolist() == [[1, 2], [3, 4], [0, 0]]


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"a 1 2\nb 1\n", "line 2"), (b"a 1 nan\n", "line 1"), (b"", "no word"), (b"PK\x03\x04\xff", "Unpack")],
)
def test_a_broken_glove_file_says_where(content, message, tmp_path):
    (tmp_path / "v.txt").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        glove_vectors(tmp_path / "v.txt")


def test_a_cached_value_is_computed_once_even_across_runs():
    computed = []

    def shout(words):
        computed.extend(words)
        return [word.upper() for word in words]

    assert Cached("test", shout)(["a", "b", "a"]) == ["A", "B", "A"]
    assert Cached("test", shout)(["b", "c"], keep=False) == Cached("test", shout)(["b", "c"]) == ["B", "C"]
    assert computed == ["a", "b", "c", "c"]


def test_quick_dropout_drops_its_share_at_every_place_and_keeps_the_mean():
    torch.manual_seed(0)
    dropout, ones = layers.QuickDropout(0.4), torch.ones(50_001, 4)  # a column for each part of a draw
    dropped = dropout(ones)
    assert (dropped == 0).float().mean(0).tolist() == pytest.approx([0.4] * 4, abs=0.01)
    assert dropped.unique().tolist() == pytest.approx([0, 1 / 0.6])
    assert torch.equal(dropout.eval()(ones), ones)
