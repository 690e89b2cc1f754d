"""MTV, Krimp, SHrimp and Slim."""
