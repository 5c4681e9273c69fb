"""Deferred handling of SIGINT and SIGTERM, so that a checkpoint can be written first."""

import contextlib
import signal
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from types import FrameType

GRACE_SECONDS = 0.7
SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Stopped(KeyboardInterrupt):
    """A signal stopped a run or a sweep. The message gives the command that resumes it."""

    def __init__(self, signal_number: int, directory: Path | str | None) -> None:
        super().__init__(
            f"Stopped. To continue, repeat the command or run: abm-swim resume {directory}"
        )
        self.exit_status = 128 + signal_number


class StopRequest:
    """A context manager that defers signals until the next call of `check`.

    Code that does not call `check` within `GRACE_SECONDS`, such as the compiler, is interrupted.

    Attributes:
        received_signal: The number of the signal that was received, or 0.
    """

    def __init__(self, directory: Path | str | None) -> None:
        self.directory, self.received_signal, self._is_deferring = directory, 0, False
        self._restore_handlers = contextlib.ExitStack()
        self._exited = threading.Event()
        self._resend_thread = threading.Thread(target=self._resend_signal, daemon=True)

    def __enter__(self) -> StopRequest:
        if threading.current_thread() is threading.main_thread():
            for number in SIGNALS:
                previous_handler = signal.signal(number, self._handle_signal)
                self._restore_handlers.callback(signal.signal, number, previous_handler)
        return self

    def __exit__(self, exception_type: type[BaseException] | None, *_: object) -> None:
        self._is_deferring = True
        self._exited.set()
        if self._resend_thread.is_alive():
            self._resend_thread.join()
        self._restore_handlers.close()
        if exception_type not in (None, Stopped):  # libraries wrap `Stopped` in their own errors
            self.check()

    def _handle_signal(self, number: int, frame: FrameType | None) -> None:
        if not self.received_signal:
            self.received_signal = number
            self._resend_thread.start()
        elif not self._is_deferring:
            self.check()

    def _resend_signal(self) -> None:
        while not self._exited.wait(GRACE_SECONDS):
            if sys.platform == "win32":
                signal.raise_signal(self.received_signal)
            else:  # only a signal sent to the main thread interrupts a blocking call in it
                signal.pthread_kill(threading.main_thread().ident or 0, self.received_signal)

    def check(self) -> None:
        """Raise `Stopped` if a signal was received."""
        if self.received_signal:
            self._is_deferring = False
            raise Stopped(self.received_signal, self.directory)

    @contextlib.contextmanager
    def defer_signals(self) -> Iterator[None]:
        """Prevent signals from interrupting the enclosed block."""
        self._is_deferring = True
        try:
            yield
        finally:
            self._is_deferring = False
