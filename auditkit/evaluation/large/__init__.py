"""Evaluations of tables that stream: a sample that is held, beside what all the rows say."""
