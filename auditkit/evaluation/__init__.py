"""The Evaluation, its Repairs, the reference model and the refit cache."""
