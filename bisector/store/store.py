"""The one door to the database."""

from typing import Self

from bisector.settings import Settings
from bisector.store.actions import Actions
from bisector.store.database import Database
from bisector.store.facts import Facts
from bisector.store.jobs import Jobs
from bisector.store.logs import Logs
from bisector.store.migrating import migrate
from bisector.store.workers import Workers


class Store:
    """Safe to share between threads. Any method may raise `StoreUnavailable`."""

    def __init__(self, settings: Settings) -> None:
        self.database = Database(settings.database_url)
        migrate(self.database)
        self.jobs = Jobs(self.database)
        self.facts = Facts(self.database)
        self.actions = Actions(self.database)
        self.logs = Logs(self.database)
        self.workers = Workers(self.database)

    def close(self) -> None:
        self.database.engine.dispose()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
