"""margay debug stops at the lines of Numba's and Triton's kernels, and shows what their compilers describe."""

import re

from frameworks import HERE, PYTHON
from harness import line_of, margay

SCRIPT = HERE / "debuggee.py"


def at(comment):
    return f"debuggee.py:{line_of(SCRIPT, f'# {comment}.')}"


def debug(framework, *commands, options=(), **variables):
    words = [f"--ex={command}" for command in commands]
    run = margay("debug", "--batch", *options, *words, PYTHON, SCRIPT, framework, env=variables, timeout=600)
    return run.out, re.findall(r"^\$\d+ = (.*)$", run.out, re.M)


def test_numba():
    out, values = debug(
        "numba",
        *("break halved if blockIdx.x == 1 and threadIdx.x == 8", "run", "print amount"),
        *(f"break {at('divide')} if i == 40", "continue", "print half", "print data[i + 1]", "print table[1, 2]"),
        *("why half", "continue"),
    )
    assert values == ["40", "20", "41", "5"]
    assert re.search(rf"data\[40\] = 40, in <module> at {at('upload')}, by the host", out)
    assert out.endswith("5.0\n[Inferior 1 exited normally]\n")


def test_triton():
    out, values = debug(
        "triton",
        *(f"tbreak {at('store')} if blockIdx.x == 0 and threadIdx.x == 5", "run", "print at", "print row"),
        *("print shares", "continue", "backtrace", "why row"),
        options=["--numerics"],
        LLVM_EXTRACT_DI_LOCAL_VARIABLES=1,
    )
    assert values == ["5", "1", "0.0078125"]
    assert re.search(
        rf"nan-produced: 0 / 0.*#0  normalize .* at {at('share')}.*<module> \(\) at {at('launch')}", out, re.S
    )
    assert re.search(rf"= 0, in <module> at {at('launch')}, by the host", out)
