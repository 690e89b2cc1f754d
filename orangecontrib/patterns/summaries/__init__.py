"""The miners' result types, the SH-tree view and synthetic data generation."""
