"""Rules that split a prompt into complete clauses, and tell comments from requests."""
