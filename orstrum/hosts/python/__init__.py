"""A `Guard` in a Python program. It has no hooks, so it is not among `hosts.NAMES`."""
