"""Converts SIGINT and SIGTERM into an orderly exit, whose status identifies the signal."""

import contextlib
import signal
import sys
from collections.abc import Callable, Iterator

# A process that is ended by signal N exits with this plus N, as in a shell.
SIGNAL_EXIT_STATUS_BASE = 128


@contextlib.contextmanager
def capture_signals() -> Iterator[list[int]]:
    """Append each signal to the yielded list instead of exiting."""
    received_signals: list[int] = []
    with _install_handler(received_signals.append):
        yield received_signals


@contextlib.contextmanager
def exit_on_signal() -> Iterator[None]:
    """Unwind the stack on a signal, so that processes and temporary files are cleaned up, and then exit."""
    received_signals: list[int] = []

    def raise_interrupt(signal_number: int) -> None:
        received_signals.append(signal_number)
        raise KeyboardInterrupt

    try:
        with _install_handler(raise_interrupt):
            yield
    finally:
        if received_signals:
            sys.exit(SIGNAL_EXIT_STATUS_BASE + received_signals[0])


@contextlib.contextmanager
def _install_handler(handler: Callable[[int], None]) -> Iterator[None]:
    previous_handlers = {
        signal_number: signal.signal(signal_number, lambda number, frame: handler(number))
        for signal_number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for signal_number, previous_handler in previous_handlers.items():
            signal.signal(signal_number, previous_handler)
