"""Detection of a table's layout and of the roles of its columns."""
