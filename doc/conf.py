project = "Orange3-Patterns"
extensions = ["myst_parser"]
myst_heading_anchors = 3
exclude_patterns = ["_build"]

html_theme = "alabaster"
html_title = "Pattern Summaries"
html_theme_options = {"page_width": "1100px", "show_powered_by": False}
html_show_copyright = False
html_copy_source = False
