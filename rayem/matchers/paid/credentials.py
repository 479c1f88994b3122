"""Which API key a server is given.

The environment alone decides it. Settings are stored with a model, and a model may come from someone else.
"""

import os

from rayem.errors import InputError

OPENAI = "https://api.openai.com/v1"
KEY_VARIABLES = "RAYEM_KEY_VARIABLES"
"""It lists, as `URL=VARIABLE` with spaces between, the variable that holds each server's key."""


def is_openai(base_url: str) -> bool:
    """Whether the variables of OpenAI's client, such as `OPENAI_API_KEY`, are meant for this server."""
    return base_url == (os.environ.get("OPENAI_BASE_URL") or OPENAI).rstrip("/")


def api_key(base_url: str) -> str | None:
    """The key for exactly this address. The paths of one host may belong to different people, as on a gateway."""
    for entry in os.environ.get(KEY_VARIABLES, "").split():
        server, _, variable = entry.partition("=")
        # Neither message repeats the variable's name, in case the key itself was written there.
        if not variable or not server.startswith(("http://", "https://")):
            raise InputError(f"{KEY_VARIABLES}: write each entry as URL=VARIABLE, with spaces between the entries.")
        if server.rstrip("/") == base_url:
            if not os.environ.get(variable):
                raise InputError(f"{KEY_VARIABLES}: the variable that it names for {base_url} is not set. Set it.")
            return os.environ[variable]
    return os.environ.get("OPENAI_API_KEY") if is_openai(base_url) else None


def foreign_headers(base_url: str) -> list[str]:
    """The headers that OpenAI's client fills from its own variables, if those are meant for another server."""
    if is_openai(base_url):
        return []
    custom = [line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()]
    return ["OpenAI-Organization", "OpenAI-Project", *custom]
