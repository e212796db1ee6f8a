"""A passage as escaped HTML, with its gold answers, inserted text and prediction marked."""

from collections.abc import Sequence
from html import escape
from itertools import pairwise

Span = tuple[int, int]

# Each highlight has a shape as well as a colour, and the tints are translucent so that dark themes work.
STYLES = {
    "inserted text": "background:rgba(230,159,0,.3);font-style:italic;",
    "gold answer": "text-decoration:underline #0072b2 3px;text-underline-offset:3px;",
    "prediction": "font-weight:bold;outline:2px solid #cc79a7;",
}


def passage_html(
    question: str,
    context: str,
    *,
    gold: Sequence[Span] = (),
    inserted: Sequence[Span] = (),
    predicted: Span | None = None,
    caption: str = "",
) -> str:
    kinds = {"gold answer": gold, "inserted text": inserted, "prediction": [predicted] if predicted else []}
    highlights = [(kind, span) for kind, spans in kinds.items() for span in spans if span[0] < span[1]]
    cuts = sorted({0, len(context), *(edge for _, span in highlights for edge in span)})

    def kinds_at(position: int) -> set[str]:
        return {kind for kind, (start, end) in highlights if start <= position < end}

    pieces = [_styled(context[start:end], kinds_at(start)) for start, end in pairwise(cuts)]
    legend = [_styled(kind, {kind}) for kind in STYLES if kind in dict(highlights)]
    footer = " &nbsp; ".join([*legend, escape(caption)])
    # The classes stop Jupyter's MathJax from reading "$...$" in a passage as a formula.
    return (
        '<div class="tex2jax_ignore mathjax_ignore" style="line-height:1.7;max-width:52em;margin:.6em 0">'
        f"<div><b>{escape(question)}</b></div><div>{''.join(pieces)}</div>"
        f'<div style="font-size:85%;margin-top:.3em">{footer}</div></div>'
    )


def _styled(text: str, kinds: set[str]) -> str:
    style = "".join(STYLES[kind] for kind in STYLES if kind in kinds)
    return f'<span style="{style}">{escape(text)}</span>' if style else escape(text)
