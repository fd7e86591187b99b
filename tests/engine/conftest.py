import os
import subprocess
from contextlib import ExitStack

import pytest


@pytest.fixture
def process():
    """Starts an idle process that stands in for a host, with these variables added."""
    with ExitStack() as stack:

        def start(**variables):
            host = subprocess.Popen(["cat"], stdin=subprocess.PIPE, env=os.environ | variables)
            return stack.enter_context(host)

        yield start
