"""Packs a build as a wheel that needs nothing but glibc and libstdc++. Use it through ./dev wheel."""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]


def run_module(*words: str | Path) -> None:
    subprocess.run([sys.executable, "-m", *words], check=True)


def write_metadata(folder: Path, version: str) -> None:
    folder.mkdir()
    shutil.copy(ROOT / "LICENSE", folder)
    (folder / "entry_points.txt").write_text("[console_scripts]\nmargay = margay.__main__:main\n")
    (folder / "WHEEL").write_text("Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: py3-none-linux_x86_64\n")
    fields = {
        "Metadata-Version": "2.1",
        "Name": "margay",
        "Version": version,
        "Summary": "Runs, checks, debugs and profiles CUDA programs without a GPU",
        "License": "Apache-2.0",
        "Requires-Python": ">=3.10",
        "Description-Content-Type": "text/markdown",
    }
    heading = "".join(f"{name}: {value}\n" for name, value in fields.items())
    (folder / "METADATA").write_text(heading + "\n" + (ROOT / "README.md").read_text())


def main(build: Path, output: Path) -> None:
    said = subprocess.run([build / "bin/margay", "--version"], check=True, capture_output=True, text=True).stdout
    version = re.findall(r"\d+(?:\.\d+)+", said)[0]
    with tempfile.TemporaryDirectory() as scratch:
        tree = Path(scratch) / "tree"
        install = ["cmake", "--install", str(build), "--prefix", str(tree / "margay"), "--strip"]
        subprocess.run(install, check=True, stdout=subprocess.DEVNULL)
        shutil.copy(HERE / "launcher.py", tree / "margay/__main__.py")
        write_metadata(tree / f"margay-{version}.dist-info", version)
        run_module("wheel", "pack", "--dest-dir", scratch, tree)
        # This copies in the libraries that margay links, under names that cannot meet the program's own.
        (plain,) = Path(scratch).glob("*.whl")
        run_module("auditwheel", "repair", "--wheel-dir", output, plain)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
