"""A language model behind an OpenAI-compatible endpoint. Passages go to that address and to no other."""

import os
import warnings
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import urlsplit

from .._runtime.cache import Cached
from .._runtime.storage import fingerprint, first_line
from ..examples import Example
from .writers import PROMPT, Writer, filled

RETRIES, TIMEOUT = 5, 120  # after a rate limit or a server's error; seconds


class EndpointReader(Writer):
    """`options` go into each request. The key stays in the client, and is in nothing that is recorded."""

    prompt = PROMPT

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
            max_retries=RETRIES,
            timeout=TIMEOUT,
            http_client=openai.DefaultHttpxClient(follow_redirects=False, trust_env=False),  # and no proxy
        )
        if not is_openai:  # the client has read OpenAI's ids and headers from the environment
            self.client.organization, self.client.project, self.client._custom_headers = None, None, {}
        self.origin, self.options = source, {"temperature": 0, "max_tokens": 256}

    def _config(self) -> dict[str, Any]:
        return {"endpoint": self.origin, "prompt": self.prompt, "options": self.options}

    def replies(self, examples: Sequence[Example]) -> Iterator[tuple[int, str]]:
        """Each is cached as it comes, so an error loses none. The cache holds no prompt, only its digest."""
        prompts = [filled(self.prompt, example) for example in examples]
        keys = [fingerprint([self.origin, self.options, prompt]) for prompt in prompts]
        by_key = dict(zip(keys, prompts, strict=True))
        cached = Cached("an endpoint's answers", lambda missing: [self.ask(by_key[key]) for key in missing])
        return enumerate(cached([key])[0] for key in keys)

    def ask(self, prompt: str) -> str:
        import openai

        options: dict[str, Any] = self.options | {"messages": [{"role": "user", "content": prompt}]}
        try:
            reply = self.client.chat.completions.create(model=self.model, **options)
        except (openai.OpenAIError, ValueError) as error:
            cause = self.without_key(first_line(error))
            raise OSError(f"{self.origin} gave no answer: {cause[:300]}") from None
        choice = next(iter(getattr(reply, "choices", None) or ()), None)
        if choice is None or choice.message is None:
            raise OSError(f"{self.origin} sent a reply with no message in it. Is that an endpoint's address?")
        text = choice.message.content or ""
        if not text.strip() and choice.finish_reason == "length":
            raise OSError(
                f"{self.origin} ran out of tokens before it answered. Raise them in `reader.options`."
            )
        if choice.finish_reason == "length":
            warnings.warn(f"{self.origin} was cut off. Raise its tokens in `reader.options`.", stacklevel=1)
        return self.without_key(text)

    def without_key(self, text: str) -> str:
        """A server may quote it back. A short one, such as "ollama", is no secret and may be a word."""
        return text.replace(self.client.api_key, "<the key>") if len(self.client.api_key) > 7 else text
