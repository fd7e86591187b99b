"""The one exception whose message is written for the user."""


class OrstrumError(Exception):
    """Names what is wrong and how to put it right, and is shown as it stands."""
