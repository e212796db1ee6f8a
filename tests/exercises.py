"""While nbval runs a notebook, each check also meets the stub, a missing `return` and wrong answers."""

import json
import re
from pathlib import Path

import pytest

WRONG = json.loads(Path(__file__).with_name("wrong_answers.json").read_text(encoding="utf-8"))
SOLUTION = re.compile(r"# BEGIN SOLUTION.*?# END SOLUTION", re.S)


def attempts(solution, name):
    """Each attempt's code, and how the check's error must start."""
    right, *mistakes = WRONG[name]
    assert solution.count(right) == 1
    yield SOLUTION.sub('raise NotImplementedError("stub")', solution), "NotImplementedError: stub"
    if "return " in solution:
        yield SOLUTION.sub("pass", solution), r"AssertionError: `\w+` returns nothing"
    for mistake in mistakes:
        yield solution.replace(right, mistake), "AssertionError: ."


def try_attempts(run, solution, check, name):
    for attempt, error in attempts(solution, name):
        assert run(attempt)["status"] == "ok"
        reply = run(check)
        raised = f"{reply.get('ename')}: {reply.get('evalue')}"
        assert re.match(error, raised), f"{name}: {raised}"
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
