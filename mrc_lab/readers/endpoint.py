"""A language model behind an OpenAI-compatible endpoint. Passages go to that address and to no other."""

import json
import os
import ssl
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

from .._runtime.storage import fingerprint, first_line
from ..examples import Example
from ..replies.wrappers import is_still_reasoning
from . import resuming
from .free_form import MORE_TOKENS, PROMPT, Failure, FreeFormReader, filled

TIMEOUT = 120  # seconds
RETRIES = 2
PATIENT_RETRIES = 20  # the client waits up to 8 seconds each time, and a rate limit lasts a minute
ABOUT_ONE_PROMPT = (400, 413, 422)  # too long, say, or refused by a filter
HOPELESS = 10  # failures, with no answer before them
CUT_OFF = ("length", "model_length", "max_tokens")
STOPPED = ("content_filter", "error", "abort", "tool_calls", "function_call")


class EndpointReader(FreeFormReader):
    """`options` go into each request. The key stays in the client, and is in nothing that is recorded."""

    prompt = PROMPT
    keeps_answers = False  # beyond the run that asked for them

    def __init__(self, source: str, api_key: str | None = None) -> None:
        super().__init__()
        self.model, _, rest = source.partition("@http")
        url = urlsplit(f"http{rest}")
        if (
            not (self.model and url.hostname)
            or "://" in self.model
            or "@" in url.netloc
            or url.query
            or url.fragment
        ):
            raise ValueError(
                "Name an endpoint as MODEL@http://HOST/v1, with no key in it: that goes in MRC_LAB_API_KEY."
            )
        try:
            import openai
        except ImportError:
            raise OSError("An endpoint needs OpenAI's client: `pip install openai`.") from None
        is_openai = (url.scheme, url.hostname) == ("https", "api.openai.com")  # nobody else gets their key
        key = api_key or os.environ.get("MRC_LAB_API_KEY") or (is_openai and os.environ.get("OPENAI_API_KEY"))
        self.client = openai.OpenAI(
            base_url=url.geturl(),
            api_key=(key or "no-key-given").strip(),
            timeout=TIMEOUT,
            # Without the environment there is no proxy, and the user's certificates must be named.
            http_client=openai.DefaultHttpxClient(follow_redirects=False, trust_env=False, verify=trusted()),
        )
        if not is_openai:  # the client has read OpenAI's ids and headers from the environment
            self.client.organization = None
            self.client.project = None
            self.client._custom_headers = {}
        self.origin = source
        self.options: dict[str, Any] = {"temperature": 0, "max_tokens": 256}
        self.open_jobs = self.answered = self.failed = 0

    def set_options(self, options: dict[str, Any]) -> None:
        """None leaves one out. OpenAI's newer name for the limit on tokens takes the older one's place."""
        replaced = {"max_tokens": None} if "max_completion_tokens" in options else {}
        if "max_tokens" in options and "max_completion_tokens" in self.options:
            replaced = {"max_completion_tokens": None}
        self.options = {k: v for k, v in (self.options | replaced | options).items() if v is not None}

    def _config(self) -> dict[str, Any]:
        return {"endpoint": self.origin, "prompt": self.prompt, "options": self.options}

    @contextmanager
    def one_job(self) -> Iterator[None]:
        """The answers stay on disk until the outermost job has ended well. The next one asks anew."""
        if not self.open_jobs:
            self.answered = self.failed = 0
        self.open_jobs += 1
        try:
            yield
        finally:
            self.open_jobs -= 1
        if not self.open_jobs:
            resuming.forget(fingerprint(self._config()))

    def replies(self, examples: Sequence[Example]) -> Iterator[tuple[int, str | Failure]]:
        """Each is kept as it comes, under its prompt's digest, so an error loses none. A failure is not."""
        kind = resuming.FOR_GOOD if self.keeps_answers else resuming.WHILE_RESUMABLE
        for index, prompt in enumerate([filled(self.prompt, example) for example in examples]):
            key = f"{fingerprint(self._config())} {fingerprint(prompt)}"
            reply: str | Failure | None = resuming.recall(kind, key)
            if reply is None:
                reply = self.ask(prompt)
                if isinstance(reply, str) and not is_still_reasoning(reply):
                    resuming.keep(kind, key, reply)
            self.answered += isinstance(reply, str)
            self.failed += isinstance(reply, Failure)
            if isinstance(reply, Failure) and self.failed >= HOPELESS and not self.answered:
                raise OSError(f"{self.origin} failed on each of its first {HOPELESS} prompts: {reply.cause}.")
            yield index, reply

    def ask(self, prompt: str) -> str | Failure:
        import openai

        try:
            body = self.request(prompt)
        except (openai.OpenAIError, ValueError) as error:
            cause = self.one_line(described(error))
            if getattr(error, "status_code", None) not in ABOUT_ONE_PROMPT:
                raise OSError(f"{self.origin} gave no answer: {cause}") from None
            if refused := [name for name in self.options if name in cause and "support" in cause]:
                advice = "max_completion_tokens=2000" if refused == ["max_tokens"] else f"{refused[0]}=null"
                raise OSError(
                    f"{self.origin} refuses an option: {cause} Use --option {advice}, or options= in Python."
                ) from None
            return Failure(cause)
        if not (isinstance(body, dict) and (body.get("error") or body.get("choices"))):
            raise OSError(f"{self.origin} sent a reply with no message in it. Is that an endpoint's address?")
        reply = content_of(body)
        return Failure(self.one_line(reply.cause)) if isinstance(reply, Failure) else self.without_key(reply)

    def request(self, prompt: str) -> Any:
        import openai

        def send(retries: int) -> Any:
            self.client.max_retries = retries  # a copy of the client would read the environment again
            chat = self.client.chat.completions.with_raw_response
            messages: Any = [{"role": "user", "content": prompt}]
            sent = chat.create(model=self.model, messages=messages, extra_body=self.options)
            return json.loads(sent.text) if "json" in sent.headers.get("content-type", "") else None

        try:
            return send(RETRIES)
        except (openai.RateLimitError, openai.InternalServerError) as error:
            if error.code == "insufficient_quota":  # waiting does not mend that
                raise
            return send(PATIENT_RETRIES)

    def one_line(self, text: str) -> str:
        return " ".join(self.without_key(text).split())[:400]

    def without_key(self, text: str) -> str:
        """A server may quote it back. A short one, such as "ollama", is no secret and may be a word."""
        return text.replace(self.client.api_key, "<the key>") if len(self.client.api_key) > 7 else text


def trusted() -> ssl.SSLContext | bool:
    """The certificates that SSL_CERT_FILE or SSL_CERT_DIR name, and otherwise the client's own."""
    file, folder = (os.environ.get(name) or None for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"))
    try:
        return ssl.create_default_context(cafile=file, capath=folder) if file or folder else True
    except OSError as error:
        raise OSError(f"SSL_CERT_FILE names {file}, which cannot be used: {error}.") from error


def described(error: BaseException) -> str:
    """With the server's words or the cause. The client hides both, such as a distrusted certificate."""
    body = getattr(error, "body", None)
    if body and not (isinstance(body, dict) and body.get("message")):
        return f"{first_line(error)} - {body}"
    is_connection = type(error).__name__ == "APIConnectionError" and error.__cause__
    return f"{error} {error.__cause__}" if is_connection else first_line(error)


def content_of(body: dict[str, Any]) -> str | Failure:
    choice = (body.get("choices") or [{}])[0]
    if error := body.get("error") or choice.get("error"):  # a gateway may have sent its 200 already
        return Failure(
            f"the server says: {error.get('message', error) if isinstance(error, dict) else error}"
        )
    message = choice.get("message") or {}
    reason = choice.get("finish_reason")
    if reason in CUT_OFF:
        return Failure(f"its reply was cut off. {MORE_TOKENS}")
    if reason in STOPPED:
        return Failure(f"its reply was stopped, with the reason {reason!r}")
    content = message.get("content")
    if isinstance(content, list):  # of chunks, some of which may be reasoning
        texts = [
            chunk["text"] for chunk in content if isinstance(chunk, dict) and chunk.get("type") == "text"
        ]
        content = "".join(texts) if texts else None
    has_only_reasoning = not content and (message.get("reasoning_content") or message.get("reasoning"))
    if not isinstance(content, str) or has_only_reasoning:
        return Failure(f"its reply has no text. {message.get('refusal') or ''}".strip(". "))
    return content
