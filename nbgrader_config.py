"""For `nbgrader generate_assignment notebooks` and marking. See docs/teaching.md."""

c = get_config()  # noqa: F821
c.CourseDirectory.course_id = "mrc_lab"
c.CourseDirectory.source_directory = "."
c.CourseDirectory.ignore = [".ipynb_checkpoints", "runs", "sanitize.cfg"]
c.ClearSolutions.code_stub = {"python": 'raise NotImplementedError("Write your code in place of this line.")'}
c.ExecutePreprocessor.timeout = 1800  # seconds for a cell
