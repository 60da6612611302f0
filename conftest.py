import os

# Test workers already fill the cores, and threads that compete for them spin rather than wait.
# This must come before any numeric library is imported.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")
