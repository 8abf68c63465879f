import os
import signal
import sys
from pathlib import Path

import pytest

import store
from store.records import Content, File, MethodRecord
from store.writer import Writer


def content(data=b"x", size=(40, 30), format="jpeg", taken=None, **more):
    return Content(
        data[:16].ljust(16), *size, format, taken, b"thumb", {"m": (data, b"map")}, **more
    )


def put(edit, name, data=b"x", **more):
    return edit.put(File(1, name, len(data), 10**18), content(data, **more))


def start(writer):
    with writer.edit() as edit:
        edit.add_root(b"/photos")
        edit.add_method("m", MethodRecord(1, {}))


@pytest.fixture
def writer(tmp_path):
    with Writer.open(tmp_path / "index") as writer:
        start(writer)
        yield writer


def fork(job):
    """Run a job in a child, which exits with 1 if it raises, and return the child's id."""
    if not (pid := os.fork()):
        try:
            job()
            os._exit(0)
        except BaseException:
            sys.excepthook(*sys.exc_info())
        finally:
            os._exit(1)
    return pid


def exit_status(pid):
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def killed_at(step, job, modules):
    """Run a job in a child that dies before its `step`th line in some of the store's modules.

    Returns False if the job ends sooner.
    """
    files = {str(Path(store.__file__).with_name(f"{name}.py")) for name in modules}
    seen = set()

    def trace(frame, event, _):
        if frame.f_code.co_filename not in files:
            return None
        seen.add((frame.f_code, frame.f_lineno))  # a loop's lines count once
        if len(seen) > step:
            os.kill(os.getpid(), signal.SIGKILL)
        return trace

    status = exit_status(fork(lambda: (sys.settrace(trace), job())))
    assert status in (0, -signal.SIGKILL)
    return status != 0
