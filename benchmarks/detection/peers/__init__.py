"""Other auditing tools, run on the benchmark's cases.

`exchange`, `worker` and `tools` run in a peer's environment, where there is no auditkit.
"""
