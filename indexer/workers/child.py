"""A worker process. Run as a module with the descriptor of its connection."""

import contextlib
import os
import signal
import sys
import threading
import warnings
from multiprocessing.connection import Connection

IDLE_SECONDS = 120


def main(connection: Connection) -> None:
    # The parent never writes to our standard input, so it ends only when the parent does.
    threading.Thread(target=lambda: (os.read(0, 1), os._exit(1)), daemon=True).start()
    signal.signal(signal.SIGTTOU, signal.SIG_IGN)  # we are in the background, and may print

    from engine.errors import LookalikeError
    from indexer.workers.describer import Describer
    from indexer.workers.messages import StartError

    try:
        describer = Describer(connection.recv(), connection)
        connection.recv()  # our turn: only the first worker compiles kernels
        describer.warm_up()
    except (EOFError, ConnectionError):
        raise
    except Exception as error:
        expected = isinstance(error, LookalikeError)
        connection.send(StartError(str(error) if expected else f"a worker cannot start: {error!r}"))
        return
    connection.send(None)

    # Decoders grumble about damaged files on standard error; we report those ourselves.
    warnings.simplefilter("ignore")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    while connection.poll(IDLE_SECONDS):
        connection.send(describer.describe(connection.recv()))


if __name__ == "__main__":
    with contextlib.suppress(EOFError, ConnectionError):
        main(Connection(int(sys.argv[1])))
    os._exit(0)
