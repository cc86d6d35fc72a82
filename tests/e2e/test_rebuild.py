"""Margay builds inside another project, and with GCC."""

import shutil

from harness import ROOT
from test_install import WRAPPED, configure, succeed, verdicts


def test_fetch_content_from_a_git_url(tmp_path):
    """This builds margay once more, so it does that with GCC, and unoptimised to be quick."""
    origin = tmp_path / "origin"
    shutil.copytree(ROOT, origin, ignore=shutil.ignore_patterns(".*", "build", "build-*", "tests", "node_modules"))
    git = ("git", "-C", origin, "-c", "user.name=test", "-c", "user.email=test@example.invalid")
    succeed(*git, "init", "--initial-branch=main")
    succeed(*git, "add", ".")
    succeed(*git, "commit", "--no-gpg-sign", "--message=Snapshot")

    folder = tmp_path / "build"
    compilers = ("-DCMAKE_C_COMPILER=gcc", "-DCMAKE_CXX_COMPILER=g++", "-DMARGAY_COMPILE_OPTIONS=-O0")
    configure(folder, f"-DMARGAY_URL=file://{origin}", *compilers)
    succeed("cmake", "--build", folder, timeout=1500)
    assert verdicts(folder) == WRAPPED
