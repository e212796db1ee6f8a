"""Readers that give only answers: a function, a language model, and an endpoint on a local server."""

import json
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import tiny
import torch
import transformers
from stand_in_gpu import stand_in_gpu
from tiny import SAMPLE, marked

import mrc_lab as lab
from mrc_lab._cli.main import main
from mrc_lab.analysis import plant
from mrc_lab.views.fool_it import FoolIt

LURED = SAMPLE[0].insert("The Skerrow Point harbour was designed by Edwin Marsh.")
KEY = "sk-a-secret-of-the-test"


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
        ("Marthas Quills", "wrong"),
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
    return f"The answer is {'unclear' if 'Who designed' in context else gold}."


def test_a_function_is_scored_attacked_and_reported_by_one_measure(tmp_path):
    reader, examples = lab.load_reader(wordy), SAMPLE[:3]
    score = lab.score(examples, reader.predict(examples))
    assert (score.em, score.f1, score.lenient) == (100, 100, True)
    assert lab.score(examples, reader.predict(examples), lenient=False).em == 0
    results = lab.attack(reader, examples, "copy")
    assert [result.status for result in results] == ["fooled", "resisted", "resisted"]
    assert "The answer is unclear" in results[0]._repr_html_()

    spans = tiny.FavouriteWordReader({"Martha": 9.0, "engineer": 8.0})
    spans.max_answer_tokens = 6
    spans.forward = lambda batch, _: (9.0 * (batch.passage == 1), 9.0 * (batch.passage == 2))
    assert (
        lab.report(spans, examples[:1], sets=[]).table.loc["reader", "DEV"] < 100
    )  # Martha Quill, an engineer
    report = lab.report({"wordy": reader, "spans": spans}, examples[:1], sets=["copy"])
    assert report.table["DEV"].tolist() == [100, 100] and "lenient" in report.notes[0]
    report.to_html(tmp_path / "report.html")
    assert "The answer is unclear" in (tmp_path / "report.html").read_text(encoding="utf-8")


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
        lambda reader: lab.attack(reader, SAMPLE[:1]),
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
        {"writer": lab.load_reader(lambda _, c: "<b>Renn" if "Renn!" in c else "By Martha Quill.")}
    )
    assert "writer: right" in panel.html.value
    panel.sentence.value = "Renn!"
    assert "writer: wrong" in panel.html.value and "&lt;b&gt;Renn" in panel.html.value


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


@pytest.mark.parametrize("kind", ["t5", "gpt2", "chat"])
def test_a_batch_gives_the_models_own_greedy_answers(kind, tmp_path):
    model, tokenizer = language_model(kind)
    model.save_pretrained(tmp_path / "model"), tokenizer.save_pretrained(tmp_path / "model")
    expected = []
    for example in SAMPLE[:3]:
        text = f"{{x}} {example.context} {example.question}"
        text = f"<s>{text}</s><s>" if kind == "chat" else text
        ids = tokenizer(text, add_special_tokens=kind != "chat", return_tensors="pt").input_ids
        written = model.generate(ids, max_new_tokens=4)[0, 0 if kind == "t5" else ids.shape[1] :]
        expected.append(tokenizer.decode(written, skip_special_tokens=True).strip())
    with stand_in_gpu():
        reader = lab.load_reader(tmp_path / "model", prompt="{x} {context} {question}")
        reader.max_answer_tokens = 4
        assert [p.text for p in reader.predict(SAMPLE[:3])] == expected and all(expected)
        assert reader.device.type == "cuda"


def test_a_language_model_takes_smaller_passes_when_memory_runs_out():
    def allocate(_, __, inputs):
        if len(inputs["input_ids"]) > 2:
            raise torch.OutOfMemoryError("CUDA out of memory.")

    model, tokenizer = language_model("gpt2")
    reader = lab.load_reader(model, tokenizer=tokenizer)
    reader.max_answer_tokens = 2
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


class Server(ThreadingHTTPServer):
    """Speaks OpenAI's protocol. `script` holds its next replies, as (status, headers, body)."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.requests, self.script = [], []
        self.address = f"http://127.0.0.1:{self.server_port}/v1"


def completion(text, finish="stop"):
    return 200, {}, {"choices": [{"index": 0, "finish_reason": finish, "message": {"content": text}}]}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(
            request | {"path": self.path, "key": self.headers["Authorization"], "headers": str(self.headers)}
        )
        status, headers, body = (
            self.server.script.pop(0) if self.server.script else completion("Martha Quill")
        )
        self.send_response(status)
        for name, value in ({"Content-Type": "application/json", "retry-after-ms": "1"} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def servers(monkeypatch):
    monkeypatch.setenv("MRC_LAB_API_KEY", KEY)
    with Server() as named, Server() as other:
        for server in (named, other):
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield named, other
        named.shutdown(), other.shutdown()


def test_an_endpoint_is_asked_once_for_each_prompt(servers):
    server, _ = servers
    for _ in range(2):
        reader = lab.load_reader(f"org/model@{server.address}", prompt="{question}|{context}")
        assert [p.text for p in reader.predict(SAMPLE[:2])] == ["Martha Quill"] * 2
    first, _ = server.requests
    assert (first["path"], first["model"], first["key"]) == (
        "/v1/chat/completions",
        "org/model",
        f"Bearer {KEY}",
    )
    assert first["messages"] == [{"role": "user", "content": f"{SAMPLE[0].question}|{SAMPLE[0].context}"}]
    reader.options = {"max_completion_tokens": 9}
    reader.predict(SAMPLE[:1])
    assert server.requests[2]["max_completion_tokens"] == 9


def test_rate_limits_are_waited_out_and_empty_replies_are_abstentions(servers):
    server, _ = servers
    server.script = [(429, {}, {}), (503, {}, {}), completion("1874"), completion(None), completion(" ")]
    reader = lab.load_reader(f"m@{server.address}")
    assert [p.text for p in reader.predict(SAMPLE[:3])] == ["1874", "", ""]
    server.script = [completion("Let me see", "length")]
    with pytest.warns(UserWarning, match="was cut off"):
        reader.predict(SAMPLE[3:4])


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ([(401, {}, {"error": {"message": f"Wrong key {KEY}."}})], "401.*Wrong key <the key>"),
        ([(429, {}, {})] * 6, "429"),
        ([(200, {}, {"choices": []})], "no message"),
        ([(200, {"Content-Type": "text/html"}, b"<html>")], "no message"),
        ([(200, {}, b"{cut off")], "gave no answer"),
        ([completion("", "length")], "ran out of tokens"),
    ],
)
def test_an_endpoints_error_is_one_line_and_loses_no_answer(script, cause, servers):
    server, _ = servers
    server.script, reader = [completion("first"), *script], lab.load_reader(f"m@{server.address}")
    with pytest.raises(OSError, match=cause) as caught:
        reader.predict(SAMPLE[:2])
    assert "\n" not in str(caught.value) and KEY not in str(caught.getrepr(style="native"))
    assert [p.text for p in reader.predict(SAMPLE[:2])] == ["first", "Martha Quill"]


def test_passages_and_keys_go_nowhere_else(servers, monkeypatch):
    named, other = servers
    monkeypatch.delenv("MRC_LAB_API_KEY")
    for name in ("OPENAI_BASE_URL", "HTTP_PROXY", "http_proxy", "ALL_PROXY"):
        monkeypatch.setenv(name, other.address)
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
    for name in ("API_KEY", "ORG_ID", "PROJECT_ID", "CUSTOM_HEADERS"):
        monkeypatch.setenv(f"OPENAI_{name}", "x-gateway: " * (name == "CUSTOM_HEADERS") + KEY)
    named.script = [(307, {"Location": f"{other.address}/chat/completions"}, {})]
    with pytest.raises(OSError, match="307"):
        lab.load_reader(f"m@{named.address}").predict(SAMPLE[:1])
    assert len(named.requests) == 1 and KEY not in named.requests[0]["headers"] and not other.requests
    for address in (named.address, f"m@{named.address}?key={KEY}", f"m@http://:{KEY}@127.0.0.1/v1"):
        with pytest.raises(ValueError, match="MODEL@") as caught:
            lab.load_reader(address)
        assert KEY not in str(caught.value)


def test_no_output_holds_the_key(servers, tmp_path, capsys, caplog):
    server, _ = servers
    server.script, model = [completion(f"You sent {KEY}")], f"m@{server.address}"
    caplog.set_level("DEBUG")
    for line in (
        f"evaluate --out {tmp_path}/answers.json",
        f"attack --attack addany --set queries=3 --out {tmp_path}/attacked.json",
        f"report --sets copy --out {tmp_path}/report.html",
    ):
        assert (
            main([*line.split(), "--model", model, "--limit", "2", "--record", f"{tmp_path}/{line[:6]}.r"])
            == 0
        )
    files = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert len(files) > 6 and not any(KEY.encode() in content for content in files)
    assert KEY not in "".join([*capsys.readouterr(), caplog.text])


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
    unmoved = plant(lab.load_reader(wordy), examples, documents, k=3)
    assert unmoved.retrieved.all() and not unmoved[["changed", "became"]].any(axis=None)
    assert unmoved.f1_after.tolist() == [100, 100]
