import os
from tempfile import TemporaryDirectory

from hypothesis import HealthCheck, settings

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
# Widgets' defaults must neither come from the user's nor change them.
_widget_settings = TemporaryDirectory()
os.environ["XDG_DATA_HOME"] = _widget_settings.name

EXAMPLE_FACTOR = int(os.environ.get("EXAMPLE_FACTOR", 1))
"""Multiplies the example count of every property-based test; `make test-thorough` sets it."""

settings.register_profile(
    "seeded",
    max_examples=40 * EXAMPLE_FACTOR,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
