"""`python -m experiments.write_docs`."""

from . import course_figures, hosting, manual

for path, text in (manual.pages() | hosting.notebooks()).items():
    path.write_text(text, encoding="utf-8")
course_figures.draw(manual.DOCS / "results.png")
