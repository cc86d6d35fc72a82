"""The run that this process belongs to. src/session/protocol.h has the other side."""

import functools
import json
import os
import re
from pathlib import Path
from typing import Any

LIBRARY_FOLDER = Path(__file__).resolve().parents[2]


@functools.cache
def options() -> dict[str, Any]:
    sections: dict[str, Any] = json.loads(Path(os.environ["MARGAY_RUN_FOLDER"], "options.json").read_bytes())
    return sections


def is_checking() -> bool:
    return "check" in options() or bool(options().get("debug", {}).get("check"))


def use_own_cache(variable: str, name: str) -> None:
    """Code that was cached without margay lacks its PTX, and what margay caches should not reach a GPU."""
    os.environ[variable] = os.path.join(options()["cache"], name)


def release_of(version: str) -> tuple[int, ...]:
    """(2, 11) for "2.11.0+cu130"."""
    return tuple(map(int, re.findall(r"\d+", version)[:2]))
