"""An editor's side of `margay dap`. The protocol is spoken by debugpy's message channel, which margay did not write."""

import collections
import queue
import subprocess
from dataclasses import dataclass

from debugpy.common import messaging

from harness import MARGAY

Refused = messaging.MessageHandlingError
PATIENCE_SECONDS = 60


@dataclass
class Stop:
    reason: str
    text: str
    thread: int
    frames: list

    @property
    def line(self):
        return self.frames[0]["line"]


class Client:
    def __init__(self, program):
        self.program = program
        self.source = program.with_suffix(".cu")
        self.output = ""
        self.console = ""
        self.events = collections.defaultdict(queue.Queue)
        self.server = subprocess.Popen([MARGAY, "dap"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        self.channel = messaging.JsonMessageChannel(messaging.JsonIOStream.from_process(self.server), self)
        self.channel.start()

    def event(self, event):
        """The channel calls this."""
        if event.event == "output" and event.body["category"] == "stdout":
            self.output += event.body["output"]
        if event.event == "output" and event.body["category"] == "console":
            self.console += event.body["output"]
        self.events[event.event].put(event.body)

    def close(self):
        try:
            self.ask("disconnect")
            self.server.wait(PATIENCE_SECONDS)
        finally:
            self.server.kill()

    def ask(self, command, **arguments):
        return self.channel.request(command, arguments)

    def wait_for(self, event):
        return self.events[event].get(timeout=PATIENCE_SECONDS)

    def launch(self, mode, **more):
        self.ask("initialize", adapterID="margay", linesStartAt1=True, columnsStartAt1=True, pathFormat="path")
        self.ask("launch", program=str(self.program), args=[mode], **more)
        self.wait_for("initialized")

    def break_at(self, *breakpoints):
        return self.ask("setBreakpoints", source={"path": str(self.source)}, breakpoints=breakpoints)["breakpoints"]

    def frames_of(self, thread):
        return self.ask("stackTrace", threadId=thread)["stackFrames"]

    def stop_after(self, command, stop=None):
        self.ask(command, **({"threadId": stop.thread} if stop else {}))
        body = self.wait_for("stopped")
        return Stop(body["reason"], body.get("text", ""), body["threadId"], self.frames_of(body["threadId"]))

    def value_of(self, expression, frames):
        return self.ask("evaluate", expression=expression, frameId=frames[0]["id"])["result"]

    def variables_of(self, parent):
        variables = self.ask("variables", variablesReference=parent["variablesReference"])["variables"]
        return {variable["name"]: variable for variable in variables}

    def run_to_end(self, stop):
        self.ask("continue", threadId=stop.thread)
        assert self.wait_for("exited")["exitCode"] == 0
        self.wait_for("terminated")
