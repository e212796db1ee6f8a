"""What the tables share: names, and figures as cells."""

from mrc_lab.intervals import rate_interval, with_unseen
from mrc_lab.views.plots import SET_NAMES

from ..runs.sets import FIVE

NAMES = SET_NAMES | {"average": "Liu et al.'s average of five"}
SETS = ("DEV", *FIVE, "average")


def row(*cells):
    return "| " + " | ".join(map(str, cells)) + " |"


def as_run(**sets):
    return [{"questions": sets, "reader_fingerprint": ""}]


def rate(outcomes):
    count, n = sum(outcomes), len(outcomes)
    return "{:.1f}% ({:.1f} to {:.1f})".format(100 * count / n, *rate_interval(count, n))


def change(estimate):
    """With an interval that has width even if no answer changed."""
    interval = with_unseen(estimate.value, estimate.interval, len(estimate.questions), -100)
    return "{:+.1f} ({:+.1f} to {:+.1f})".format(estimate.value, *interval)


def counted(outcomes):
    return f"{sum(outcomes)} of {len(outcomes)}, {rate(outcomes)}"


def statuses(rows):
    return [row["status"] == "fooled" for row in rows.values() if row["status"] != "already_wrong"]


def claim(words, lead, theirs=None):
    return row(words, "" if theirs is None else f"{theirs:+.1f}", f"{lead:+.1f}", lead.verdict(theirs or 0))
