"""`python -m mrc_lab.demo`: a reader fooled, and the hardened one that comes with the package."""

from itertools import islice

from .attacks import AttackResult, attack
from .data import load_examples
from .intervals import rate_interval
from .metrics import merit
from .readers import HARDENED, Reader, load_reader


def show(result: AttackResult, mended: str | None = None) -> None:
    print(f"\n   Question: {result.original.question}\n   Inserted: {result.text}")
    print(f"   Answer:   {result.clean_prediction.text}  ->  {result.prediction.text}")
    if mended is not None:
        print(f"   Hardened: {mended}")


def share(count: int, n: int) -> str:
    return "{} of {} (95%: {:.0f}% to {:.0f}%)".format(count, n, *rate_interval(count, n)) if n else "none"


def demo(reader: Reader, hardened: Reader, *, method: str = "sentence", questions: int = 12) -> None:
    examples = load_examples("sample", limit=questions)

    print("1. Writing a sentence for each question, until one fools the reader.")
    results = attack(reader, examples, method, progress=True)
    wins = [result for result in results if result.status == "fooled"]
    correct = sum(merit(result.clean_prediction) == 1 for result in results)
    print(f"   Of the questions that it answers correctly, it is fooled on {share(len(wins), correct)}.")

    print("\n2. The hardened reader was trained on SQuAD, and has never met these passages.")
    pairs = zip(results, hardened.predict(examples), strict=True)
    changed = sum(result.clean_prediction.text != answer.text for result, answer in pairs)
    answers = zip(wins, hardened.predict([result.example for result in wins]), strict=True)
    mended = [(result, answer) for result, answer in answers if merit(answer) == 1]
    print(f"   It changes {share(changed, len(examples))} of the clean answers.")
    print(f"   It mends {share(len(mended), len(wins))} of those that a sentence had spoilt:")
    for result, answer in mended[:3]:
        show(result, answer.text)

    print("\n3. An attack on the hardened reader itself can still win.")
    afresh = (result for example in examples for result in attack(hardened, [example], method))
    for result in islice((result for result in afresh if result.status == "fooled"), 1):
        show(result)
    print("\ndocs/results.md has the runs on SQuAD. Next, run `make lab` and open notebooks/00_tour.ipynb.")


if __name__ == "__main__":
    demo(load_reader(), load_reader(HARDENED))
