"""Example workflows. `python -m orangecontrib.patterns.tutorials` opens the first."""
