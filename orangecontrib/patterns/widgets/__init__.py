"""The "Pattern Summaries" category of Orange's widget toolbox."""

from pathlib import Path

from .base.precompilation import schedule_precompilation

NAME = "Pattern Summaries"
DESCRIPTION = "The few patterns that matter in your data."
ICON = "icons/Category.svg"
BACKGROUND = "#FBD9B5"
PRIORITY = 1000

_HELP_INDEX_PATH = str(Path(__file__).parents[1] / "help" / "index.html")
# Orange treats the path as a format string, so its braces are escaped.
WIDGET_HELP_PATH = [(_HELP_INDEX_PATH.replace("{", "{{").replace("}", "}}"), None)]

schedule_precompilation()  # Orange imports this module during widget discovery.
