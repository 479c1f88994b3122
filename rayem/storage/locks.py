"""Locks that allow one writer at a time in an output folder."""

import _thread
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from rayem.errors import InputError
from rayem.storage.location import Location

RENEW_SECONDS, LEASE_SECONDS = 3, 30


@contextmanager
def locked(out: Location, say: Callable[[str], None]) -> Iterator[None]:
    """Hold the folder's lock: a file lock on local disk, a lease elsewhere. Raise `InputError` if it cannot be had."""
    with ExitStack() as held:
        try:
            out.make_folder()
            lock: AbstractContextManager = FileLock(Path(out.uri) / ".lock", 0) if out.is_local else _lease(out, say)
            held.enter_context(lock)
        except Timeout:
            raise InputError(
                f"{out}: another rayem command is writing here. Wait for it, or choose another --out."
            ) from None
        except OSError as error:
            raise InputError(f"{out}: cannot write here ({error}). Choose another --out.") from None
        yield


@contextmanager
def _lease(out: Location, say: Callable[[str], None]) -> Iterator[None]:
    """Hold a lease on a folder in an object store, which has no locks.

    Each command writes a claim and then lists all claims, so of two commands at least one sees the other.
    """
    claim = out / ".locks" / uuid.uuid4().hex
    done = threading.Event()
    claim.write(b"")
    renewing = threading.Thread(target=_renew, args=(claim, done, say), daemon=True)
    renewing.start()
    try:
        for other in claim.parent.children():
            if other != claim:
                _outlast(other, claim, say)
        yield
    finally:
        done.set()
        renewing.join()
        with suppress(OSError):
            claim.remove()


def _renew(claim: Location, done: threading.Event, say: Callable[[str], None]) -> None:
    while not done.wait(RENEW_SECONDS):
        with suppress(OSError):
            if not claim.exists():
                say(f"{claim.parent.parent}: this command was stalled for so long that another took the folder over.")
                _thread.interrupt_main()
                return
            claim.write(b"")


def _outlast(other: Location, claim: Location, say: Callable[[str], None]) -> None:
    """Remove the other claim once it is too old to be alive, by the store's own clock. Give up if it is renewed."""
    if (first := other.modified()) is None:
        return
    say(f"Another command has claimed {claim.parent.parent}. Waiting up to {LEASE_SECONDS} s to see if it is alive ...")
    while (last := other.modified()) is not None:
        if last != first:
            raise Timeout(str(other))
        if (claim.modified() or last) - last > LEASE_SECONDS:
            other.remove()
        time.sleep(RENEW_SECONDS / 6)
