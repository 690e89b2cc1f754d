"""Data structures that maintain the cover of the transactions by a code table."""
