"""`tabq.grade`: reading a Q-table made elsewhere, and grading it."""
