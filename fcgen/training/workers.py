"""Running several trainings at once, each in a forked process with one thread."""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Generator, Sequence
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any

import torch

from fcgen.errors import Refusal

Send = Callable[[object], None]
Work = Callable[[Send], None]


def can_fork() -> bool:
    """Another thread may hold a lock, and autograd refuses a fork once it knows a GPU."""
    return (
        sys.platform == "linux"
        and threading.active_count() == 1
        and not multiprocessing.current_process().daemon
        and not torch.accelerator.is_available()
    )


def in_workers(
    works: Sequence[Work], cores: int
) -> Generator[tuple[int, Any], None, None]:
    """What each work sends, with its number, as it arrives. Its error is raised here."""
    context = multiprocessing.get_context("fork")
    waiting = list(enumerate(works))
    running: dict[Any, tuple[int, BaseProcess]] = {}  # by the connection to each
    try:
        while waiting or running:
            # The last few share the cores, so that none is idle at the end.
            while waiting and min(len(running), len(waiting)) < cores:
                number, work = waiting.pop(0)
                receiver, sender = context.Pipe(duplex=False)
                process = context.Process(
                    target=_work, args=(work, sender), daemon=True
                )
                with sender:
                    process.start()
                running[receiver] = number, process
            for ready in wait(list(running)):
                assert isinstance(ready, Connection)
                try:
                    message = pickle.loads(ready.recv_bytes())
                except (EOFError, OSError):
                    ready.close()
                    _join(running.pop(ready)[1])
                    continue
                if isinstance(message, Exception):
                    raise message
                yield running[ready][0], message
    finally:
        for connection, (_, worker) in running.items():
            worker.kill()
            worker.join()
            connection.close()


def _join(worker: BaseProcess) -> None:
    worker.join()
    if worker.exitcode:
        raise Refusal(
            f"a process that trained a fold ended with status {worker.exitcode}",
            "if memory ran out, set OMP_NUM_THREADS=1 to train one fold at a time",
        )


def _end_with_parent() -> None:
    """An orphan would train on, and hold the lock on the run that it inherited."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _work(work: Work, sender: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent ends its workers.
    threading.Thread(target=_end_with_parent, daemon=True).start()
    torch.set_num_threads(1)

    def send(message: object) -> None:
        # `sender.send` would put each tensor in shared memory.
        sender.send_bytes(pickle.dumps(message))

    try:
        work(send)
    except Exception as error:  # noqa: BLE001  The parent raises it.
        if not isinstance(error, Refusal):  # Pickling drops the traceback.
            error.add_note(traceback.format_exc())
        send(error)
