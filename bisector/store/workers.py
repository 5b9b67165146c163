"""Which workers there are, and what each is doing."""

from sqlalchemy import delete, insert, select, update

from bisector.store.actions import Actions
from bisector.store.columns import Now
from bisector.store.database import Database
from bisector.store.rows import Worker
from bisector.store.tables import workers

# A worker that died overnight is still listed, as dead, in the morning.
REMEMBERED_SECONDS = 24 * 3600


class Workers:
    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> list[Worker]:
        """By name; with those that died in the last day."""
        query = select(workers, (workers.c.expires > Now()).label("alive"))
        query = query.where(workers.c.expires > Now() - REMEMBERED_SECONDS)
        with self._database.read() as connection:
            rows = connection.execute(query.order_by(workers.c.name)).mappings().all()
        activities = Actions(self._database).activities()
        return [
            Worker(**row, doing=tuple(one for one in activities if one.worker == row["name"]))
            for row in rows
        ]

    def alive(self) -> list[Worker]:
        return [worker for worker in self.all() if worker.alive]

    def beat(self, worker: Worker, seconds: float) -> None:
        """Say that the worker is there, and will say so again within `seconds`."""
        values = worker.model_dump(exclude={"alive", "doing"})
        values |= {"seen": Now(), "expires": Now() + seconds}
        with self._database.write() as connection:
            known = update(workers).where(workers.c.name == worker.name).values(values)
            if not connection.execute(known).rowcount:
                forgotten = workers.c.expires < Now() - REMEMBERED_SECONDS
                connection.execute(delete(workers).where(forgotten))
                connection.execute(insert(workers).values(values))

    def remove(self, name: str) -> None:
        with self._database.write() as connection:
            connection.execute(delete(workers).where(workers.c.name == name))
