"""A batch of `margay debug`, with what each command printed."""

import re

import pytest

from harness import margay


class Batch:
    def __init__(self, program, mode, commands, options=(), env=None):
        words = [word for command in commands for word in ("--ex", "echo @@\\n", "--ex", command)]
        run = margay("debug", "--batch", *options, *words, program, mode, env=env)
        skip_if_gdb_may_not_attach(run.out)
        self.status, self.out, self.err = run.status, run.out, run.err
        self.replies = list(zip(commands, run.out.split("@@\n")[1:], strict=True))

    def all(self, command):
        return [reply for each, reply in self.replies if each == command]

    def __getitem__(self, command):
        return self.all(command)[-1]

    def values(self):
        return re.findall(r"^\$\d+ = (.*)$", self.out, re.M)

    def lines(self, command=None):
        """The lines of the source that were shown, in order."""
        return [int(number) for number in re.findall(r"^(\d+)\t", self[command] if command else self.out, re.M)]


def skip_if_gdb_may_not_attach(output):
    if re.search(r"gdb cannot attach.*Operation not permitted", output, re.S):
        pytest.skip("this system does not let gdb attach")
