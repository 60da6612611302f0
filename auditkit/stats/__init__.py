"""Intervals, paired differences, multiplicity and power."""
