"""The wheel works in a fresh environment, with none of the libraries that it was built with."""

import re
import shutil
import sys

from harness import MARGAY, build, execute

# What any manylinux system has.
SYSTEM = re.compile(r"lib(c|m|dl|z|rt|pthread|gcc_s|stdc\+\+)\.so")


def test_wheel_checks_and_compiles(tmp_path):
    wheel = max(MARGAY.parents[1].glob("margay-*-manylinux*.whl"), key=lambda path: path.stat().st_mtime)
    assert execute(sys.executable, "-m", "venv", tmp_path / "env").status == 0
    assert execute(tmp_path / "env/bin/pip", "install", "--no-index", wheel).status == 0

    (package,) = tmp_path.glob("env/lib/*/site-packages/margay")
    for file in [package / "bin/margay", package / "lib/margay/libmargay.so", package / "lib/margay/margay-jit"]:
        needed = re.findall(r"(\S+) => (\S+)", execute("ldd", file).out)
        assert [name for name, path in needed if not SYSTEM.match(name) and str(tmp_path) not in path] == []

    bare = ("env", "-i", "PATH=/usr/bin:/bin", f"HOME={tmp_path}", "MARGAY_JIT=eager", tmp_path / "env/bin/margay")
    run = execute(*bare, "check", shutil.copy(build("hosts.cu"), tmp_path), "bug")
    assert run.status == 66, run.err
    assert "out-of-bounds" in run.err
    assert any((tmp_path / ".cache/margay/jit").iterdir())
