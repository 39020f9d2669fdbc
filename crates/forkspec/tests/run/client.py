"""Speaks the API as docs/api.md has it."""

import json
import os
import socket
import stat
import sys
from pathlib import Path
from urllib.request import urlopen

path = os.environ["FORKSPEC_SOCKET"]
connection = socket.socket(socket.AF_UNIX)
connection.connect(path)
stream = connection.makefile("rw")


def send(line):
    stream.write(line + "\n")
    stream.flush()
    return json.loads(stream.readline())


def ask(op, **fields):
    reply = send(json.dumps({"id": 7, "op": op, **fields}))
    assert reply["id"] == 7
    return reply.get("error") or reply["result"]


def get(line):
    return urlopen(f"http://web:3000/{line}").read().decode()


assert os.getuid() == os.geteuid() == os.stat(path).st_uid == int(sys.argv[1])
assert stat.S_IMODE(os.stat(path).st_mode) == 0o600
assert "CapEff:\t0000000000000000" in Path("/proc/self/status").read_text()
assert ask("fork") == "the first request must be hello"
assert "version 1 of the API, not 2" in ask("hello", version=2)
assert "can't be read" in send("{")["error"]
assert get("add/before") == "before"
assert ask("hello", version=1)["ports"] == [3000, 7000]

assert get("add/a") == "before,a"
saved = ask("snapshot")["snapshot"]
assert get("add/b") == "before,a,b"
ask("fork", **{"from": saved})
assert get("list") == "before,a"
ask("fork")
assert get("list") == "before"
ask("release", snapshot=saved)
assert "has been released" in ask("fork", **{"from": saved})

assert ask("call", path=["exec"], args=["web", ["hostname"]])["stdout"] == "web\n"
for refused in (["readFile"], ["startService"], ["exec", "constructor"], ["network", "__proto__"]):
    assert ask("call", path=refused, args=["x"]).startswith("there is no"), refused
sys.exit(42)
