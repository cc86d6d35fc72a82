"""Margay as it is installed, used from outside the checkout."""

import re
import shutil
from pathlib import Path

import pytest

from harness import MARGAY, ROOT, build, execute

BUILD = MARGAY.parent.parent
PROJECT = ROOT / "tests/e2e/project"
BARE = ("env", "-i", "PATH=/usr/bin:/bin")  # no nvcc


def succeed(*words, **options):
    run = execute(*words, **options)
    assert run.status == 0, run.out + run.err
    return run


def assert_checks(margay, folder):
    program = shutil.copy(build("hosts.cu"), folder)
    assert succeed(*BARE, margay, "check", program, "use", cwd=folder).out == "ok\n"
    run = execute(*BARE, margay, "check", program, "bug", cwd=folder)
    assert run.status == 66
    assert "out-of-bounds" in run.err


def configure(folder, *options):
    succeed("cmake", "-S", PROJECT, "-B", folder, "-G", "Ninja", f"-DPROGRAM={build('hosts.cu')}", *options)


def verdicts(folder, *options):
    out = execute("ctest", "--test-dir", folder, *options).out
    return dict(re.findall(r"#\d+: (\S+) \.+[ *]*(\w+)", out))


WRAPPED = {"correct": "Passed", "buggy": "Failed", "buggy-but-prints-ok": "Failed"}
WRAPPED |= {"odd-words": "Passed", "outside": "Passed"}


@pytest.fixture(scope="module")
def moved_tree(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    succeed("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved é")


def test_moved_tree_through_a_link(moved_tree, tmp_path):
    (tmp_path / "margay").symlink_to(moved_tree / "bin/margay")
    assert_checks(tmp_path / "margay", tmp_path)
    assert (moved_tree / "share/man/man1/margay.1").read_text().startswith(".TH MARGAY 1")
    assert (moved_tree / "include/margay_pool.h").is_file()
    assert "_margay" in (moved_tree / "share/bash-completion/completions/margay").read_text()
    for file in [moved_tree / "bin/margay", *filter(Path.is_file, (moved_tree / "lib/margay").iterdir())]:
        assert str(BUILD) not in succeed("readelf", "--dynamic", file).out


def test_debian_package(tmp_path):
    succeed("cpack", "--config", BUILD / "CPackConfig.cmake", "-G", "DEB", "-B", tmp_path, timeout=300)
    (package,) = tmp_path.glob("margay_*.deb")
    assert "libzstd1" in succeed("dpkg-deb", "--field", package, "Depends").out
    succeed("dpkg-deb", "--extract", package, tmp_path / "root")
    assert_checks(tmp_path / "root/usr/bin/margay", tmp_path)


def test_tarball(tmp_path):
    succeed("cpack", "--config", BUILD / "CPackConfig.cmake", "-G", "TGZ", "-B", tmp_path, timeout=300)
    (package,) = tmp_path.glob("margay-*.tar.gz")
    succeed("tar", "--extract", "--file", package, "--strip-components=1", cwd=tmp_path)
    assert_checks(tmp_path / "bin/margay", tmp_path)


def test_find_package_runs_existing_tests_under_margay(moved_tree, tmp_path):
    configure(tmp_path, f"-DCMAKE_PREFIX_PATH={moved_tree}")
    assert verdicts(tmp_path) == WRAPPED
    assert verdicts(tmp_path / "more", "-R", "prints") == {"buggy-but-prints-ok": "Failed"}


def test_discovery_sees_the_devices(moved_tree, tmp_path):
    words = ("cmake", "-S", ROOT / "tests/e2e/discovery", "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={moved_tree}")
    assert "Warning" not in succeed(*words, "-G", "Ninja").err
    succeed("cmake", "--build", tmp_path)
    assert verdicts(tmp_path) == {"Suite.Plain": "Passed", "Suite.Device0": "Passed", "Suite.Device1": "Failed"}
    assert "Warning" not in succeed(*words).err
    assert "POST_BUILD" in succeed(*words, "-DMODE=DISCOVERY_MODE;POST_BUILD").err


def test_ctest_memory_check_step(moved_tree, tmp_path):
    configure(tmp_path, "-DMEMORYCHECK_TYPE=CudaSanitizer", f"-DMEMORYCHECK_COMMAND={moved_tree}/bin/margay")
    assert "Defects" not in succeed("ctest", "--test-dir", tmp_path, "-T", "memcheck", "-R", "correct").out
    run = execute("ctest", "--test-dir", tmp_path, "-T", "memcheck", "-R", "buggy$")
    assert run.status != 0
    assert "Defects: 1" in run.out
    assert "Margay out-of-bounds - 1" in run.out
