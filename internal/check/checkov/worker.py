"""Imports Checkov once, then forks for each scan.

Reads one JSON request a line, {"dir", "args"} or {"dir", "kill"}, and answers {"dir", "code"}.
The end of standard input means that Terrace is gone.
"""
import gc
import json
import os
import select
import shutil
import signal
import sys
import tempfile
import traceback
import warnings

answers = os.dup(1)
os.dup2(2, 1)
warnings.simplefilter("ignore", category=SyntaxWarning)
sys.argv = ["checkov"]
sys.path[:] = [p for p in sys.path if p]

from checkov.main import Checkov


def answer(**fields):
    os.write(answers, json.dumps(fields).encode() + b"\n")


def scan(folder, args):
    code = 2
    try:
        os.close(answers)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        for fd, name in ((1, "stdout"), (2, "stderr")):
            os.dup2(os.open(os.path.join(folder, name), os.O_WRONLY | os.O_CREAT, 0o600), fd)
        home = os.path.join(folder, "home")
        os.chdir(home)
        os.environ["HOME"] = os.environ["TMPDIR"] = tempfile.tempdir = home
        sys.argv = ["checkov"] + args
        try:
            status = Checkov(argv=args).run()
        except SystemExit as stop:
            status = stop.code
        sys.stdout.flush()
        code = int(status or 0)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(code)


def serve(running):
    pending = b""
    while True:
        for fd in select.select([0, *running], [], [])[0]:
            if fd != 0:
                pid, folder = running.pop(fd)
                os.close(fd)
                status = os.waitpid(pid, 0)[1]
                answer(dir=folder, code=os.WEXITSTATUS(status) if os.WIFEXITED(status) else -1)
                continue
            data = os.read(0, 65536)
            if not data:
                return
            *lines, pending = (pending + data).split(b"\n")
            for request in map(json.loads, lines):
                if request.get("kill"):
                    for pid, folder in running.values():
                        if folder == request["dir"]:
                            os.kill(pid, signal.SIGKILL)
                    continue
                ended, held = os.pipe()  # reads as closed once the child has exited
                pid = os.fork()
                if pid == 0:
                    scan(request["dir"], request["args"])
                os.close(held)
                running[ended] = (pid, request["dir"])


sys.stdout.flush()
os.chdir("/")
gc.freeze()
children = {}
try:
    answer(ready=True)
    serve(children)
finally:
    for child, left in children.values():
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
        shutil.rmtree(left, ignore_errors=True)
    os._exit(0)
