"""Write copies of the notebooks with a stub for each solution. The self-checks stay.

Usage: python scripts/student_copies.py FOLDER
"""

import ast
import sys
from pathlib import Path

import nbformat

from mrc_lab._runtime import storage

NOTEBOOKS = Path(__file__).parent.parent / "notebooks"


def names(source: str, use: type[ast.expr_context]) -> list[str]:
    found = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name))
    return list(dict.fromkeys(node.id for node in found if isinstance(node.ctx, use)))


def stub(solution: str, check: str) -> str:
    """An assignment to fill in for each name that the solution makes and the check reads."""
    wanted = set(names(check, ast.Load)) - set(names(check, ast.Store))
    return "\n".join(f"{name} = ...  # your code" for name in names(solution, ast.Store) if name in wanted)


def student_copy(path: Path) -> nbformat.NotebookNode:
    notebook = nbformat.read(path, as_version=4)
    cells = []
    for cell, following in zip(notebook.cells, [*notebook.cells[1:], None], strict=True):
        if "solution" not in cell.metadata.get("tags", []):
            cells.append(cell)
        elif cell.cell_type == "code" and following:
            cells.append(nbformat.v4.new_code_cell(stub(cell.source, following.source), id=cell.id))
    notebook.cells = cells
    return notebook


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    copies = {Path(sys.argv[1], path.name): student_copy(path) for path in sorted(NOTEBOOKS.glob("*.ipynb"))}
    try:
        for target in copies:
            if target.exists():
                raise FileExistsError(f"{target} exists, and may hold someone's work. Choose another folder.")
        for target, copy in copies.items():
            storage.write_text(target, nbformat.writes(copy) + "\n")
    except OSError as error:
        sys.exit(str(error))
    print(f"Wrote {len(copies)} notebooks to {sys.argv[1]}.")
