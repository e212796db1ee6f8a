"""While nbval runs a notebook, each check also meets the untouched stub and a plausible wrong answer."""

import json
import re
from pathlib import Path

import pytest

WRONG = json.loads(Path(__file__).with_name("wrong_answers.json").read_text(encoding="utf-8"))
SOLUTION = re.compile(r"# BEGIN SOLUTION.*?# END SOLUTION", re.S)


def attempts(solution, name):
    """Each attempt's code, and the error that the check must answer it with."""
    right, wrong = WRONG[name]
    assert solution.count(right) == 1
    yield SOLUTION.sub('raise NotImplementedError("stub")', solution), "NotImplementedError"
    yield solution.replace(right, wrong), "AssertionError"


def try_attempts(run, solution, check, name):
    for attempt, error in attempts(solution, name):
        assert run(attempt)["status"] == "ok"
        reply = run(check)
        assert (reply.get("ename"), bool(reply.get("evalue"))) == (error, True), (
            f"{name}: {reply.get('evalue')}"
        )
    assert run(solution)["status"] == run(check)["status"] == "ok"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    result = yield
    if marks := getattr(item, "cell", {}).get("metadata", {}).get("nbgrader"):
        if marks["solution"]:
            item.parent.solution = item.cell.source, marks["grade_id"]
        else:
            client, (solution, name) = item.parent.kernel.kc, item.parent.solution

            def run(code):
                quietly = {"store_history": False, "stop_on_error": False, "output_hook": lambda _: None}
                return client.execute_interactive(code, **quietly)["content"]

            try_attempts(run, solution, item.cell.source, name)
    return result
