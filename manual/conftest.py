# Only MkDocs can import this hook, so it is not searched for doctests.
collect_ignore = ["reference.py"]
