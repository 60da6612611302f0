"""Rows merged into cells, so that the usual metrics and intervals can cover rows that stream."""
