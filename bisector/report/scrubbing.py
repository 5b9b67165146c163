"""Foreign text in a JSON document."""

from typing import Any

from bisector.records.text import without_credentials


def scrubbed(value: Any) -> Any:
    """Without credentials, and without the half surrogates that UTF-8 cannot hold."""
    match value:
        case str():
            return without_credentials(value).encode(errors="replace").decode()
        case dict():
            return {scrubbed(key): scrubbed(item) for key, item in value.items()}
        case list() | tuple():
            return [scrubbed(item) for item in value]
    return value
