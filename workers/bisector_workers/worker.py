"""The process of `bisector worker`."""

import logging
import warnings
from collections.abc import Sequence
from functools import partial

from celery import signals
from celery.exceptions import SecurityWarning

from bisector.settings import Settings
from bisector.store.store import Store
from bisector_workers.broker import BUILD_TASK, TRIAL_TASK, celery_app, queue_names, send
from bisector_workers.chore import Chore
from bisector_workers.coordinator import Coordinator
from bisector_workers.identity import identity
from bisector_workers.logs import log_to_stderr
from bisector_workers.settings import service_settings
from bisector_workers.station import Station
from bisector_workers.sweeper import SWEEP_SECONDS, Sweeper

logger = logging.getLogger(__name__)


def run_worker(settings: Settings, queues: Sequence[str], concurrency: int) -> int:
    """Until SIGTERM or Ctrl-C, which put what it is doing back for other workers."""
    service = service_settings()
    app = celery_app(settings)
    log_to_stderr()
    # It tells root to use `--uid`, an option of Celery's own command.
    warnings.simplefilter("ignore", SecurityWarning)
    with Store(settings) as store, identity(settings, queues, concurrency) as worker:
        coordinator = Coordinator(store, partial(send, app), service.slots_per_job)
        station = Station(settings, coordinator, worker, service.lease_seconds)
        sweeper = Sweeper(coordinator, service.lease_seconds)

        def handle(job_id: str, action_id: str) -> None:
            station.handle(job_id, action_id)

        for name in (BUILD_TASK, TRIAL_TASK):
            app.task(name=name, shared=False)(handle)
        signals.worker_shutting_down.connect(lambda **_: station.stop(), weak=False)
        # Any receiver keeps Celery from setting up logs of its own.
        signals.setup_logging.connect(lambda **_: None, weak=False)
        consumer = app.Worker(
            hostname=f"bisector@{worker.name}",
            queues=queue_names(worker),
            # Threads: the work is in child processes, and the slots share what `decide` remembers.
            pool="threads",
            concurrency=concurrency,
            quiet=True,
            without_gossip=True,
            without_mingle=True,
            without_heartbeat=True,
        )
        with (
            station.on_duty(),
            Chore(sweeper.decide, SWEEP_SECONDS),
            Chore(sweeper.recover, SWEEP_SECONDS),
        ):
            listed = ", ".join(queues) or "none"
            logger.info(
                "worker %s is ready; slots: %d; queues: %s", worker.name, concurrency, listed
            )
            try:
                consumer.start()
            finally:
                station.stop()
        return int(consumer.exitcode or 0)
