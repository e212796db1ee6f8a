"""`nbgrader generate_assignment notebooks` writes the students' copies to release/. docs/teaching.md has the rest."""

c = get_config()  # noqa: F821
c.CourseDirectory.course_id = "mrc_lab"
c.CourseDirectory.source_directory = "."
c.CourseDirectory.ignore = [".ipynb_checkpoints", "runs", "sanitize.cfg"]
c.ClearSolutions.code_stub = {"python": 'raise NotImplementedError("Write your code in place of this line.")'}
c.ExecutePreprocessor.timeout = 1800  # seconds for a cell
