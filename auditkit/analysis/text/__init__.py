"""Measurements on text: copies, parts and telling words."""
