import os

import hypothesis

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
hypothesis.settings.register_profile(
    "seeded", derandomize=True, max_examples=20, deadline=None, database=None
)
hypothesis.settings.load_profile("seeded")
