import gc
import os

# Each worker of pytest-xdist has one core. Torch reads this when it is imported.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.setdefault("OMP_NUM_THREADS", "1")
# Else each process that a test starts would compile fcgen afresh.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def pytest_collection_finish():
    """With torch and every test loaded, each full garbage collection takes long."""
    gc.freeze()
    gc.set_threshold(50_000)
