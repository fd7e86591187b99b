"""An installed Orstrum whose Python can be taken away."""

import sys


def behind_a_script(hooks, script):
    """Have the launcher in `hooks` start Python through `script`, which a test can remove."""
    script.write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    script.chmod(0o755)
    with (hooks / "runtime").open("a") as runtime:
        print(f"python={script}", file=runtime)
