"""A language model behind an endpoint, on a local server that speaks OpenAI's protocol."""

import json
import re
import shutil
import ssl
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from tiny import SAMPLE

import mrc_lab as lab
from mrc_lab._cli.main import main

KEY = "sk-a-secret-of-the-test"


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
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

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


def texts(reader, examples):
    return [prediction.text for prediction in reader.predict(examples)]


def test_the_request(servers):
    server, _ = servers
    reader = lab.load_reader(f"org/model@{server.address}", prompt="{question}|{context}")
    assert texts(reader, SAMPLE[:1]) == ["Martha Quill"]
    [sent] = server.requests
    assert (sent["path"], sent["model"], sent["key"]) == (
        "/v1/chat/completions",
        "org/model",
        f"Bearer {KEY}",
    )
    assert sent["messages"] == [{"role": "user", "content": f"{SAMPLE[0].question}|{SAMPLE[0].context}"}]
    assert (sent["temperature"], sent["max_tokens"]) == (0, 256)
    reader.options = {"max_completion_tokens": 9}
    reader.predict(SAMPLE[:1])
    assert server.requests[1]["max_completion_tokens"] == 9


def test_answers_outlive_a_run_only_if_it_was_stopped_or_if_that_is_asked_for(servers):
    server, _ = servers
    name = f"m@{server.address}"
    server.script = [completion("old"), completion("new")]
    assert [texts(lab.load_reader(name), SAMPLE[:1]) for _ in range(2)] == [["old"], ["new"]]

    server.script, server.requests = [completion("Renn"), completion("Renn"), (401, {}, {})], []
    with pytest.raises(OSError, match="401"):
        lab.report(lab.load_reader(name), SAMPLE[:2], sets=["copy"])
    assert lab.report(lab.load_reader(name), SAMPLE[:2], sets=["copy"]).table.loc["reader", "DEV"] == 0
    assert len(server.requests) == 5 and texts(lab.load_reader(name), SAMPLE[:1]) == ["Martha Quill"]

    server.script = [completion("kept")]
    assert [texts(lab.load_reader(name, cache=True), SAMPLE[:1]) for _ in range(2)] == [["kept"]] * 2


def test_a_rate_limit_is_waited_out_for_over_a_minute(servers, monkeypatch):
    server, waits = servers[0], []
    monkeypatch.setattr(time, "sleep", waits.append)
    server.script = [(429, {"retry-after-ms": ""}, {})] * 18 + [
        (503, {}, {}),
        completion("1874"),
        completion(" "),
    ]
    assert texts(lab.load_reader(f"m@{server.address}"), SAMPLE[:2]) == ["1874", ""] and sum(waits) > 65


def test_chunks_are_joined_without_the_reasoning(servers):
    server, _ = servers
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "1902?"}]}
    server.script = [completion([thinking, {"type": "text", "text": "18"}, {"type": "text", "text": "74"}])]
    assert texts(lab.load_reader(f"m@{server.address}"), SAMPLE[1:2]) == ["1874"]


FAILURES = {
    "has no text": completion(None),
    "content_filter": completion("Martha", "content_filter"),
    "cut off.*--option max_tokens": completion("Martha Quill, or", "length"),
    "middle of its reasoning": completion("<think>Martha Quill"),
    "400.*too long": (400, {}, {"error": {"message": "The prompt is too long for max_tokens."}}),
    "the server says: Provider down": (200, {}, {"error": {"code": 502, "message": "Provider down"}}),
}


@pytest.mark.parametrize("cause", FAILURES)
def test_a_failure_is_named_left_out_and_asked_again(cause, servers):
    server, _ = servers
    server.script, reader = (
        [FAILURES[cause], completion("1874")],
        lab.load_reader(f"m@{server.address}", cache=True),
    )
    with pytest.warns(UserWarning, match=f"1 question.*'{SAMPLE[0].id}'.*{cause}"):
        score = lab.score(SAMPLE[:2], reader.predict(SAMPLE[:2]))
    assert (score.f1, score.n, list(score.failed)) == (100, 1, [SAMPLE[0].id])
    assert texts(reader, SAMPLE[:2]) == ["Martha Quill", "1874"] and len(server.requests) == 3


@pytest.mark.filterwarnings("ignore:.*failed on")
def test_attacks_reports_and_commands_count_failures_apart(servers, tmp_path, capsys):
    server, _ = servers
    name, right = f"m@{server.address}", [completion("Martha Quill"), completion("1874")]
    script = [*right, completion(None), completion("Renn")]
    server.script = list(script)
    assert [r.status for r in lab.attack(lab.load_reader(name), SAMPLE[:2], "copy")] == ["failed", "fooled"]
    server.script = list(script)
    report = lab.report(lab.load_reader(name), SAMPLE[:2], sets=["copy"])
    cell = report.cells.set_index("set").loc["copy"]
    assert cell[["n", "failed", "correct", "fooled", "abstained"]].tolist() == [1, 1, 1, 1, 0]
    assert "failed on 1 question" in repr(report)
    lab.save_examples(SAMPLE[:2], data := tmp_path / "data.json")
    server.script = [completion(None), right[1]]
    assert main(["evaluate", "--model", name, "--data", str(data), "--out", str(tmp_path / "out.json")]) == 0
    assert re.search(r"F1 100.00 .* n = 1\nThe reader failed on 1", capsys.readouterr().out)
    assert json.loads((tmp_path / "out.json").read_text()) == {SAMPLE[1].id: "1874"}


def test_a_refused_option_names_a_flag_that_mends_it(servers, capsys):
    server, _ = servers
    line = ["evaluate", "--model", f"m@{server.address}", "--limit", "1"]
    for message in ("Unsupported parameter: 'max_tokens'.", "'temperature' does not support 0."):
        server.script = [(400, {}, {"error": {"message": message}})]
        assert main(line) == 1
        line += re.search(r"--option \S+?(?=,)", capsys.readouterr().err)[0].split()
    assert main(line) == 0
    assert {"max_completion_tokens", "max_tokens", "temperature"} & set(server.requests[-1]) == {
        "max_completion_tokens"
    }


def test_the_users_certificates_are_trusted_and_a_distrusted_one_is_named(tmp_path, monkeypatch):
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    making = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*making.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    monkeypatch.setattr(time, "sleep", lambda _: None)
    with Server() as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        name = f"m@{server.address.replace('http', 'https')}"
        try:
            with pytest.raises(OSError, match="certificate"):
                lab.load_reader(name).predict(SAMPLE[:1])
            monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
            assert texts(lab.load_reader(name), SAMPLE[:1]) == ["Martha Quill"]
        finally:
            server.shutdown()


def test_an_endpoint_that_answers_nothing_stops_the_run(servers):
    server, _ = servers
    server.script = [(400, {}, {"error": {"message": "No such model."}})] * 30
    with pytest.raises(OSError, match=r"first 10 prompts.*No such model"):
        lab.load_reader(f"m@{server.address}").predict(SAMPLE[:30])


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ([(401, {}, {"error": {"message": f"Wrong key {KEY}."}})], "401.*Wrong key <the key>"),
        ([(429, {}, {})] * 24, "429"),
        ([(200, {}, {"choices": []})], "no message"),
        ([(200, {"Content-Type": "text/html"}, b"<html>")], "no message"),
        ([(200, {}, b"{cut off")], "gave no answer"),
        ([(429, {}, {"error": {"code": "insufficient_quota"}})] * 3, "insufficient_quota"),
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
