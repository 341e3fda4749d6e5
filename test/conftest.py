import gc
import os

from hypothesis import HealthCheck, settings

collect_ignore = ["lit"]

# A developer's own cache would answer in place of the code under test.
os.environ.pop("PTOAS_CACHE_DIR", None)
os.environ.pop("TERM", None)  # A dumb terminal gets no progress line.

# IR is full of cycles, so at the usual threshold much of a run goes on collecting.
gc.set_threshold(100_000)

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
