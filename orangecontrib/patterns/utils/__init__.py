"""Text formatting and pickle support, which every layer may import."""
