"""The GPU's process. Run as a module with the descriptor of its connection and a torch device."""

import contextlib
import functools
import sys
from multiprocessing.connection import Connection

import torch

from engine.networks import Tokens
from engine.networks.checkpoint import Checkpoint
from engine.networks.model import Encoder
from indexer.workers.child import IDLE_SECONDS


def main(connection: Connection, named: str) -> None:
    """Answer each batch with its tokens, with why that failed, or with None if there is no GPU."""
    device = named or torch.accelerator.current_accelerator(check_available=True)

    @functools.cache
    def encoder(checkpoint: Checkpoint) -> Encoder:
        return Encoder(checkpoint.folder()).to(device)

    while connection.poll(IDLE_SECONDS):
        checkpoint, squares = connection.recv()
        if not device:
            connection.send(None)
            return
        try:
            with torch.inference_mode():
                output = encoder(checkpoint)(torch.from_numpy(squares).to(device))
                fields = [field.cpu().numpy() for field in output]
        except Exception as error:
            connection.send(repr(error))
        else:
            connection.send(list(map(Tokens, *fields)))


if __name__ == "__main__":
    with contextlib.suppress(EOFError, ConnectionError):
        main(Connection(int(sys.argv[1])), sys.argv[2])
