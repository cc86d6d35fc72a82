"""Starts margay's hooks in each Python of a run, and then the sitecustomize that this one hides.

Any Python may run this file, so it uses no recent syntax.
"""

import importlib
import os
import sys

OLDEST_PYTHON = (3, 10)


def start() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    if sys.version_info >= OLDEST_PYTHON:
        importlib.import_module("margay_hooks.imports").watch()
    sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != here]

    ours = sys.modules.pop(__name__)
    try:
        importlib.import_module(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, ours)


start()
