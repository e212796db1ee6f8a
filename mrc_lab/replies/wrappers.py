"""A reply without the reasoning, tags, JSON, markup and citation marks around its final answer."""

import json
import re

REASONING = "(?:think|thinking|thought|reasoning|scratchpad|analysis)"
REASONING_START = re.compile(rf"<{REASONING}>|\[THINK\]|◁think▷|<\|channel\|>analysis", re.IGNORECASE)
REASONING_END = re.compile(
    rf"</{REASONING}>|\[/THINK\]|◁/think▷|<\|channel\|>final<\|message\|>|assistantfinal", re.IGNORECASE
)
TAGGED = re.compile(r"<(?:final_)?answer>(.*?)(?:</(?:final_)?answer>|\Z)", re.IGNORECASE | re.DOTALL)
BOXED = re.compile(r"\\boxed\{((?:[^{}]|\{[^{}]*\})*)\}")
ANSWER_KEY = re.compile("answer|result|response|output|span|text", re.IGNORECASE)
CITATION = re.compile(
    r"\[\^?\d{1,2}(?:[,–-] ?\d{1,2})*\]|【[^【】]*】|[¹²³⁴⁵⁶⁷⁸⁹]+(?<!m[²³])"
    r"|[\[(](?:source|doc|document|passage|sentence|cite|see|ref)\b[^\[\]()]*[\])]",
    re.IGNORECASE,
)
MARKUP = re.compile(r"```\w*|[*`]+|(?<!\w)_+|_+(?!\w)|^ *[#>]+|\\[a-z]+|\\[,;()\[\]]?|</?\w+>", re.MULTILINE)


def is_still_reasoning(reply: str) -> bool:
    return bool(REASONING_START.search(REASONING_END.split(reply)[-1]))


def final_answer(reply: str) -> str:
    """A chat template may have opened the reasoning, so its end alone is enough."""
    text = REASONING_START.split(REASONING_END.split(reply)[-1])[0]
    if tagged := TAGGED.findall(text):
        text = tagged[-1]
    if boxed := BOXED.findall(text):
        text = re.sub("[{}]", " ", boxed[-1].replace("{,}", ","))
    text = from_json(text)
    return MARKUP.sub("", CITATION.sub("", text)).strip() or text.strip()


def from_json(text: str) -> str:
    try:
        fields = json.loads(text[text.index("{") : text.rindex("}") + 1])
    except (ValueError, RecursionError):
        return text
    keys = sorted(filter(ANSWER_KEY.search, fields), key=lambda key: not key.lower().endswith("answer"))
    value = next((fields[key] for key in keys or fields), None)
    if isinstance(value, dict):
        return from_json(json.dumps(value))
    if isinstance(value, list):
        return ", ".join(map(str, value))
    return "" if value is None else str(value)
