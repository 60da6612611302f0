"""Whom does the model fail?"""
