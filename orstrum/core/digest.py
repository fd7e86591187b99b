"""Stand-ins for text that must be compared later but never stored."""

from __future__ import annotations

# This is hashlib.blake2b. Importing hashlib would also load OpenSSL, a tenth of a step.
from _blake2 import blake2b


def digest(text: str, size: int = 6) -> str:
    return blake2b(text.encode(errors="surrogatepass"), digest_size=size).hexdigest()
