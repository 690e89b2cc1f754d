"""Parameter estimation for the maximum entropy model."""
