"""View models: the content of the viewers, computed without Qt."""
