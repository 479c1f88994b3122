"""The loader of a logged model. It is copied into the model as a top-level module, beside a zip file of rayem."""

import sys
from pathlib import Path
from typing import Any

ARCHIVE = "rayem.zip"


def _load_pyfunc(path: str) -> Any:
    """An installed rayem comes first, since it opens the models of every earlier release."""
    sys.path.append(str(Path(__file__).with_name(ARCHIVE)))
    from rayem.tracking import pyfunc

    return pyfunc._load_pyfunc(path)
