"""Evaluations with a planted flaw and a known truth, for the tests and the benchmark."""
