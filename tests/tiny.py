"""Readers small enough to train and attack in a moment, with no download."""

import importlib.util
import re
import tempfile
from functools import partial
from pathlib import Path

import pytest
import torch
import transformers
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors
from torch import nn

import mrc_lab as lab
from mrc_lab.readers.classic import PRESETS
from mrc_lab.readers.classic.vectors import WordVectors

VERSION_1 = Path(__file__).with_name("version-1")  # the settings in result files of the first release
SAMPLE = lab.load_examples("sample")
TEXT = " ".join(f"{example.question} {example.context}" for example in SAMPLE[:30])
TOKEN = re.compile(r"\w+|[^\w\s]")
WORDS = sorted(set(TOKEN.findall(TEXT)))
HAS_SPACY_MODEL = bool(importlib.util.find_spec("en_core_web_md"))


def word_piece_tokenizer(spare=0, **options):
    """Made-up words fill its vocabulary up to about `spare`."""
    characters = sorted({*TEXT.replace(" ", ""), *map(chr, range(33, 127))})
    pieces = dict.fromkeys(["[PAD]", "[UNK]", "[CLS]", "[SEP]", *WORDS, *characters])
    pieces |= dict.fromkeys(f"w{i}" for i in range(spare - len(pieces) - len(characters)))
    vocabulary = {
        piece: i for i, piece in enumerate([*pieces, *(f"##{c}" for c in characters if c.isalnum())])
    }
    backend = Tokenizer(models.WordPiece(vocabulary, unk_token="[UNK]"))
    backend.normalizer = normalizers.BertNormalizer(lowercase=False)
    backend.pre_tokenizer, backend.decoder = pre_tokenizers.BertPreTokenizer(), decoders.WordPiece()
    backend.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend,
        **{f"{name}_token": f"[{name.upper()}]" for name in ("pad", "unk", "cls", "sep")},
        **{"model_input_names": ["input_ids", "token_type_ids", "attention_mask"]} | options,
    )


def byte_level_tokenizer(*, trim_offsets=True):
    from tokenizers.trainers import BpeTrainer

    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer, backend.decoder = (
        pre_tokenizers.ByteLevel(add_prefix_space=False),
        decoders.ByteLevel(),
    )
    special, alphabet = ["<s>", "<pad>", "</s>"], pre_tokenizers.ByteLevel.alphabet()
    trainer = BpeTrainer(
        vocab_size=1500, special_tokens=special, initial_alphabet=alphabet, show_progress=False
    )
    backend.train_from_iterator([TEXT, *["the"] * 50], trainer)
    backend.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0), trim_offsets, False)
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, bos_token="<s>", pad_token="<pad>", eos_token="</s>", sep_token="</s>"
    )


def transformer(kind, tokenizer, **config):
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
    if kind == "xlnet":
        sizes = {"d_model": 32, "n_layer": 2, "n_head": 2, "d_head": 16, "d_inner": 32}
    if kind in ("bart", "mbart"):
        sizes = {"d_model": 32}
        for side in ("encoder", "decoder"):
            sizes |= {f"{side}_layers": 1, f"{side}_attention_heads": 2, f"{side}_ffn_dim": 32}
    config = transformers.AutoConfig.for_model(
        kind, vocab_size=len(tokenizer), initializer_range=0.2, **sizes | config
    )
    model = transformers.AutoModelForQuestionAnswering.from_config(config)
    return lab.load_reader(model.eval(), tokenizer=tokenizer)


class StudentReader(lab.Reader):
    """A word-level reader with only the three methods that a subclass must have."""

    learning_rate = 0.01

    def __init__(self, words, width=24):
        super().__init__(words=words, width=width)
        self.spellings = ["", *(f" {word}" for word in words)]
        self.index = {word: i for i, word in enumerate(words, 1)}
        self.embed = nn.Embedding(len(self.spellings), width)
        self.mix = nn.Conv1d(2 * width, 2 * width, 5, padding=2)
        self.dropout = nn.Dropout(0.1)
        self.head = nn.Linear(2 * width, 2)

    def tokenize(self, text):
        found = list(TOKEN.finditer(text))
        return lab.Tokens([self.index.get(m[0], 0) for m in found], [m.span() for m in found])

    def embedding_table(self):
        return lab.EmbeddingTable(self.spellings, self.embed.weight)

    def forward(self, batch, soft=None):
        passage = self.embed(batch.passage)
        if soft is not None:
            passage = batch.fill_slots(passage, self.embed(batch.candidates), soft)
        asked = batch.question_mask[..., None]
        question = (self.embed(batch.question) * asked).sum(1, keepdim=True) / asked.sum(1, keepdim=True)
        features = torch.cat([passage, passage * question], -1) * batch.passage_mask[..., None]
        hidden = self.mix(features.transpose(1, 2)).transpose(1, 2).tanh()
        return self.head(self.dropout(hidden)).unbind(-1)


class FavouriteWordReader(StudentReader):
    """Answers with the word it likes best, whatever the question, so its scores can be worked by hand."""

    def __init__(self, liking):
        super().__init__(list(liking), width=1)
        self.settings = {"liking": liking}
        self.max_answer_tokens = 1
        self.embed.weight.data = torch.tensor([0.0, *liking.values()])[:, None]

    def forward(self, batch, soft=None):
        liking = self.embed(batch.passage)
        if soft is not None:
            liking = batch.fill_slots(liking, self.embed(batch.candidates), soft)
        return liking[..., 0], liking[..., 0]


def student():
    torch.manual_seed(0)
    return StudentReader(WORDS).eval()


def bert():
    return transformer("bert", word_piece_tokenizer())


def abstaining():
    reader = bert()
    reader.abstains = True
    return reader


def vetoed(reader):
    """With a retrained part that differs enough to veto many tokens."""
    reader, generator = lab.VetoedReader(reader, margin=0.1), torch.Generator().manual_seed(0)
    own = {id(parameter) for parameter in reader.untouched.parameters()}
    for parameter in (p for p in reader.parameters() if id(p) not in own):
        parameter.data += 0.2 * torch.randn(parameter.shape, generator=generator)
    return reader


def classic(name, **shape):
    """A classic reader, a few units wide, over random word vectors."""
    if not HAS_SPACY_MODEL:
        pytest.skip("spaCy's model en_core_web_md is not installed")
    torch.manual_seed(0)
    words = WordVectors({word: i for i, word in enumerate(WORDS, 1)}, torch.randn(len(WORDS) + 1, 16))
    words.matrix[0] = 0
    kind, preset = PRESETS[name]
    narrow = {key: 16 for key in kind.SMALL if key.endswith(("hidden", "width", "filters"))}
    with tempfile.TemporaryDirectory() as folder:
        if "encoder" in preset:
            encoder = bert()
            encoder.model.bert.save_pretrained(folder)
            encoder.tokenizer.save_pretrained(folder)
            preset = {"encoder": folder}
        return kind(words, **kind.SMALL | narrow | preset | shape).eval()


CLASSIC = ("drqa", "drqa-final", "bidaf", "qanet", "fusionnet", "documentqa", "documentqa-contextual")
TRANSFORMERS = {
    "bert": bert,
    "ernie": lambda: transformer("ernie", word_piece_tokenizer()),
    "bert padding on the left": lambda: transformer("bert", word_piece_tokenizer(padding_side="left")),
    "roberta": lambda: transformer("roberta", byte_level_tokenizer(), max_position_embeddings=514),
    "roberta with spaces in offsets": lambda: transformer(
        "roberta", byte_level_tokenizer(trim_offsets=False)
    ),
    "bart": lambda: transformer("bart", byte_level_tokenizer(), init_std=0.2),
}
UNTYPED = {"model_input_names": ["input_ids", "attention_mask"]}  # as their own tokenizers have it
OTHER_FAMILIES = {
    "albert": lambda: transformer("albert", word_piece_tokenizer(**UNTYPED), embedding_size=16),
    "rembert": lambda: transformer(
        "rembert", word_piece_tokenizer(**UNTYPED), bos_token_id=2, eos_token_id=3
    ),
    "xlnet": lambda: transformer("xlnet", word_piece_tokenizer(**UNTYPED)),
    "deberta": lambda: transformer(
        "deberta", word_piece_tokenizer(), relative_attention=True, pos_att_type=["c2p", "p2c"]
    ),
    "longformer": lambda: transformer("longformer", byte_level_tokenizer(), attention_window=8),
    "mbart": lambda: transformer("mbart", byte_level_tokenizer(), init_std=0.2),
}
READERS = {
    "student": student,
    "vetoed bert": lambda: vetoed(bert()),
    **TRANSFORMERS,
    **{name: partial(classic, name) for name in CLASSIC},
}


def marked(passage, question="Which word is it?", id="q"):
    """An example whose gold answer is the part of `passage` in square brackets."""
    start, end = passage.index("["), passage.index("]")
    context = passage.replace("[", "").replace("]", "")
    return lab.Example(id, question, context, [lab.Answer(context[start : end - 1], start)])
