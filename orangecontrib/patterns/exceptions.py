"""The exception for invalid input, whose message widgets show."""


class DataError(ValueError):
    """Input that cannot be used. The message names the cause and says what to do."""
