import os

import hypothesis

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# The tests spend their time compiling tiny programs, not running them.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")
hypothesis.settings.register_profile(
    "seeded", derandomize=True, max_examples=20, deadline=None, database=None
)
hypothesis.settings.load_profile("seeded")
