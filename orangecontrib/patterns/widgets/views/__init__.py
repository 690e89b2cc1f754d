"""Qt item models, views and plots that the widgets share."""
