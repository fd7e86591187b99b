"""Stand-ins for text that must be compared later but never stored."""

# This is the class behind `hashlib.blake2b`. In FIPS mode, Red Hat's Python gives that public
# name to OpenSSL's version, which takes no `digest_size` and so cannot make the stored hashes.
from _blake2 import blake2b


def digest(text: str, size: int = 6) -> str:
    data = text.encode(errors="surrogatepass")
    # Any FIPS Python refuses BLAKE2 without this flag, which does not change the result.
    return blake2b(data, digest_size=size, usedforsecurity=False).hexdigest()
