"""Doing actions under a lease."""

import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager, suppress

from bisector.history.disk import explaining_full_disk
from bisector.records.errors import Cancelled
from bisector.records.fact import Fact
from bisector.runner.ending import explain
from bisector.runner.logs import ActionLog
from bisector.runner.perform import Site, perform
from bisector.store.database import StoreUnavailable
from bisector.store.rows import Lease
from bisector.store.store import Store

# Also how soon a cancelled action is noticed and a log's new lines are seen. Ending a process tree
# may take 3 s more, and the promise is 5 s.
HEARTBEAT_SECONDS = 0.5
# 30 heartbeats: a machine that a build has swamped may miss many.
LEASE_SECONDS = 15.0


class Executor:
    """Shared by the threads of one worker or local run."""

    def __init__(
        self,
        store: Store,
        name: str,
        *,
        try_again: Callable[[StoreUnavailable], bool],
        lease_seconds: float = LEASE_SECONDS,
    ) -> None:
        """`try_again` says whether to go on trying to record a fact that the store did not take."""
        self.stopping = threading.Event()
        self._store = store
        self._name = name
        self._try_again = try_again
        self._lease_seconds = lease_seconds
        self._running: dict[str, tuple[Lease, threading.Event]] = {}

    def claim(self, job_id: str, action_id: str) -> Lease | None:
        if self.stopping.is_set():
            return None
        return self._store.actions.claim(job_id, action_id, self._name, self._lease_seconds)

    def execute(self, lease: Lease, site: Callable[[], Site]) -> bool:
        """Whether a fact was recorded. `site` may take long, so it is called under the lease."""
        with self._holding(lease) as cancel:
            here = site()
            folder = here.settings.job_folder(lease.job_id) / "logs"
            with closing(ActionLog(self._store.logs, folder, lease.job_id, lease.action.id)) as log:
                try:
                    fact = self._perform(lease, here, log, cancel)
                except Cancelled:
                    return False
                return self._record(lease, fact, log)

    def drop(self, job_id: str, action_ids: Collection[str]) -> None:
        """Sooner than the heartbeat would notice."""
        for lease, cancel in list(self._running.values()):
            if lease.job_id == job_id and lease.action.id in action_ids:
                cancel.set()

    def stop(self) -> None:
        """Safe in a signal handler."""
        self.stopping.set()
        for _, cancel in list(self._running.values()):
            cancel.set()

    def is_running(self, job_id: str) -> bool:
        return any(lease.job_id == job_id for lease, _ in list(self._running.values()))

    def _perform(self, lease: Lease, site: Site, log: ActionLog, cancel: threading.Event) -> Fact:
        if lease.attempt > 1:
            log.note(f"attempt {lease.attempt}, on {self._name}")
        try:
            with _repeating(log.send), explaining_full_disk(site.settings.home):
                fact = perform(lease.action, site, worker=self._name, log=log, cancel=cancel)
            # The signal that stopped us may have reached the server too, and that is no crash.
            if cancel.is_set():
                raise Cancelled
            return fact
        except Exception as error:
            log.note("stopped" if cancel.is_set() else explain(error))
            with suppress(StoreUnavailable):
                log.send()
            if cancel.is_set():
                raise Cancelled from None
            raise

    def _record(self, lease: Lease, fact: Fact, log: ActionLog) -> bool:
        while True:
            try:
                log.send()
                return self._store.facts.record(lease, fact)
            except StoreUnavailable as error:
                if not self._try_again(error):
                    # A log can be far larger than its fact, and matters less.
                    return self._store.facts.record(lease, fact)

    @contextmanager
    def _holding(self, lease: Lease) -> Iterator[threading.Event]:
        cancel = threading.Event()

        def renew() -> None:
            if not self._store.actions.renew(lease, self._lease_seconds):
                cancel.set()

        self._running[lease.token] = lease, cancel
        if self.stopping.is_set():
            cancel.set()
        try:
            with _repeating(renew):
                yield cancel
        finally:
            del self._running[lease.token]


@contextmanager
def _repeating(call: Callable[[], None]) -> Iterator[None]:
    """Work goes on while the store is away: the lease is checked when the fact is recorded."""
    done = threading.Event()

    def repeat() -> None:
        while not done.wait(HEARTBEAT_SECONDS):
            with suppress(StoreUnavailable):
                call()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
