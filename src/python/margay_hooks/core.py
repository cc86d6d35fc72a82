"""The emulator's functions for the hooks. The C++ files beside this package define and describe them."""

import ctypes
import enum
import functools
import json
import os
from typing import Any

from margay_hooks import run

Replay = ctypes.CFUNCTYPE(None)


class Use(enum.IntEnum):
    READ = 0
    WRITE = 1
    UPDATE = 2


class Traced(enum.IntEnum):
    DEFINED = 0
    COPIED = 1
    COMPUTED = 2
    UNTOUCHED = 3


class DeclaredRegion(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_uint64) for name in ("address", "width", "height", "depth", "pitch", "slice_pitch")),
        ("argument", ctypes.c_char_p),
        ("element", ctypes.c_char_p),
        ("traced", ctypes.c_void_p),
        ("use", ctypes.c_uint8),
    )


@functools.cache
def library() -> ctypes.CDLL:
    core = ctypes.CDLL(str(run.LIBRARY_FOLDER / "libmargay.so"))
    text, pointer, number = ctypes.c_char_p, ctypes.c_void_p, ctypes.c_uint64
    core.margay_await_stream.argtypes = (text, pointer, pointer)
    core.margay_bytes_at.argtypes = core.margay_find_unset.argtypes = (number, number, pointer)
    core.margay_bytes_at.restype = pointer
    core.margay_find_unset.restype = ctypes.c_bool
    core.margay_declare.argtypes = (text, pointer, pointer, number, pointer)
    core.margay_take_findings.restype = text
    core.margay_join_run()
    return core


def has_started() -> bool:
    """Whether anything in this process has loaded the emulator."""
    try:
        ctypes.CDLL(str(run.LIBRARY_FOLDER / "libmargay.so"), os.RTLD_NOLOAD)
    except OSError:
        return False
    return True


def caveat(text: str) -> None:
    library().margay_caveat(text.encode())


def remark(text: str) -> None:
    library().margay_remark(text.encode())


def refuse(text: str) -> None:
    """Fails the run, and lets the program go on."""
    library().margay_refuse(text.encode())


def note_version(name: str, version: str, oldest: str, newest: str) -> None:
    if not run.release_of(oldest) <= run.release_of(version) <= run.release_of(newest):
        caveat(f"margay's hooks are for {name} {oldest} to {newest}, and may miss bugs with {version}")


def take_findings() -> list[dict[str, Any]]:
    """Those since the last call, once the device has done all that it was given."""
    library().margay_await_device()
    findings: list[dict[str, Any]] = json.loads(library().margay_take_findings())
    return findings
