"""`python -m mrc_lab.demo`: the whole job on the sample, in a few minutes."""

from .data import load_examples, split_examples
from .metrics import f1
from .readers import Reader, load_reader
from .reporting import report
from .training.adversarial import TEACHING, Recipe, harden


def demo(reader: Reader, *, attacked: int = 24, tested: int = 40) -> None:
    examples = load_examples("sample")
    training, test = split_examples(examples, held_out=tested / len(examples))

    print(f"1. Attacking {attacked} training questions, and retraining the reader on what fools it.")
    recipe = Recipe(iterations=1, attacked=attacked, clean=attacked, epochs=2, batch_size=4)
    run = harden(reader, training, recipe=recipe, validation=[], progress=True)

    print("\n2. Some texts that fooled it. Each was inserted between two sentences of the passage.")
    originals = {example.id: example for example in training}
    before = reader.predict([originals[example.question_id] for example in run.adversarial[:6]])
    pairs = zip(before, reader.predict(run.adversarial[:6]), strict=True)
    for clean, fooled in [pair for pair in pairs if f1(pair[0].text, pair[0].example) == 1][:3]:
        assert fooled.example.insertion is not None
        print(f"\n   Question: {clean.example.question}\n   Inserted: {fooled.example.insertion.text}")
        print(f"   Answer:   {clean.text}  ->  {fooled.text}")

    print(f"\n3. Testing on {len(test)} questions about passages that retraining never saw.")
    readers = {"before": reader, "after": run.reader}
    table = report(readers, test, sets=["copy", TEACHING], source=reader, cache=False, progress=True)
    print(f"\n{table}\n")
    print(
        "A sample this small shows the mechanism and proves nothing, and texts searched against the\n"
        "untouched reader flatter any retraining. docs/results.md has the runs on SQuAD.\n"
        "Next, run `make lab` and open notebooks/00_tour.ipynb."
    )


if __name__ == "__main__":
    demo(load_reader())
