"""Running a script under margay, with the interpreter that has the frameworks."""

import os
from pathlib import Path

from harness import CACHE, margay_json

PYTHON = Path(os.environ.get("MARGAY_PYTHON", CACHE / "tools/python/bin/python"))
HERE = Path(__file__).resolve().parent


def check(*words, options=(), **variables):
    assert PYTHON.exists(), "there is no interpreter with the frameworks: run these tests with ./dev test python"
    path = f"{PYTHON.parent}:{os.environ['PATH']}"
    # Without its bytecode, PyTorch would be compiled again at each import.
    variables |= {"PATH": path, "PYTHONDONTWRITEBYTECODE": ""}
    return margay_json("check", *options, PYTHON, *words, env=variables, timeout=600)
