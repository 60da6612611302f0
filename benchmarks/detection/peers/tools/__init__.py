"""A module for each peer, whose `examine` runs it on a Study. Only the worker imports these."""
