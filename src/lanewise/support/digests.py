"""Short hashes of plain data, for names and keys."""

try:  # `hashlib` gives this very class, but takes 3 ms to start OpenSSL first
    from _blake2 import blake2b as blake2b
except ImportError:
    from hashlib import blake2b as blake2b


def digest(data: object) -> str:
    return blake2b(ascii(data).encode(), digest_size=16).hexdigest()
