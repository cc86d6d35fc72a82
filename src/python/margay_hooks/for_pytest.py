"""Has pytest, and each worker of xdist, load margay's plugin."""

import os

from margay_hooks import run

PLUGIN = "margay_hooks.pytest_plugin"


def before_import() -> None:
    plugins = [name for name in os.environ.get("PYTEST_PLUGINS", "").split(",") if name]
    if "check" in run.options() and PLUGIN not in plugins:
        os.environ["PYTEST_PLUGINS"] = ",".join([*plugins, PLUGIN])
