"""What a policy's `store` may say. Checking it imports no client."""

import re
from urllib.parse import urlsplit


def check_store(url: str) -> str:
    parts = urlsplit(url)
    is_redis = parts.scheme in ("redis", "rediss") and parts.hostname and parts.port != 0
    if url != "memory" and not (is_redis and re.fullmatch(r"(/\d*)?", parts.path)):
        raise ValueError("must be 'memory' or a Redis URL, such as redis://localhost:6379/0")
    return url
