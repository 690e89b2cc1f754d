"""Widget base classes: background jobs, shared controls, reports and settings migration."""
