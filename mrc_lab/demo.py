"""`python -m mrc_lab.demo`: the whole job on the sample, in a few minutes."""

from .attacks.gradient import GradientAttack
from .data import load_examples, split_examples
from .metrics import f1
from .readers import Reader, load_reader
from .reporting import report
from .training import Recipe, harden


def demo(reader: Reader, *, attacked: int = 24, tested: int = 40) -> None:
    examples = load_examples("sample")
    training, test = split_examples(examples, held_out=tested / len(examples))

    print(f"1. Attacking {attacked} training questions, and retraining the reader on the texts.")
    recipe = Recipe(iterations=1, attacked=attacked, clean=attacked, epochs=2, batch_size=4)
    run = harden(reader, training, recipe=recipe, validation=[], progress=True)

    print("\n2. Some texts that fooled it. Each was inserted between two sentences of the passage.")
    originals = {example.id: example for example in training}
    before = reader.predict([originals[example.question_id] for example in run.adversarial[:12]])
    pairs = zip(before, reader.predict(run.adversarial[:12]), strict=True)
    wins = [
        (old, new) for old, new in pairs if (f1(old.text, old.example), f1(new.text, new.example)) == (1, 0)
    ]
    for clean, fooled in wins[:3]:
        assert fooled.example.insertion is not None
        print(f"\n   Question: {clean.example.question}\n   Inserted: {fooled.example.insertion.text}")
        print(f"   Answer:   {clean.text}  ->  {fooled.text}")

    print(f"\n3. Testing on {len(test)} questions about passages that retraining never saw.")
    readers = {"before": reader, "after": run.reader}
    table = report(
        readers, test, sets=["copy", GradientAttack(max_steps=12)], source=reader, cache=False, progress=True
    )
    print(f"\n{table}\n")
    print(
        "A sample this small shows the mechanism and proves nothing, and texts searched against the\n"
        "untouched reader flatter any retraining. docs/results.md has the runs on SQuAD.\n"
        "Next, run `make lab` and open notebooks/00_tour.ipynb."
    )


if __name__ == "__main__":
    demo(load_reader())
