import os

# Read when numpy is imported. Our matrices are small and requests already run side by side; on a busy
# machine, OpenBLAS's threads spend far longer waiting for each other than multiplying.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
