"""Repairs: a module for each way of changing an Evaluation."""
