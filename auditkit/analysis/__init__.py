"""Measurements that are useful alone, and that the checks build on."""
