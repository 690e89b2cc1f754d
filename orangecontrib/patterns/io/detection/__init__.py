"""Detection of a file's delimiter, preamble, header, footer and free-text columns."""
