import sys

from tests.support.cli import orstrum

# As on a FIPS system: BLAKE2 only if it is declared not to be for security, and never by hashlib.
UNDER_FIPS = """
import _blake2, hashlib
real = _blake2.blake2b
def restricted(*arguments, usedforsecurity=True, **options):
    if usedforsecurity:
        raise ValueError("_blake2 is not available in FIPS mode")
    return real(*arguments, **options)
_blake2.blake2b, hashlib.blake2b = restricted, None
from orstrum.core.model.digest import digest
print(digest("abc", 32))
"""


def test_a_fips_python_makes_the_hashes_that_are_on_record():
    shown = orstrum("-c", UNDER_FIPS, program=sys.executable).stdout.strip()
    assert shown == "bddd813c634239723171ef3fee98579b94964e3bb1cb3e427262c8c068d52319"
