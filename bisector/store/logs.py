"""What each action printed. A log only grows, so it can be followed by its offset in bytes."""

from sqlalchemy import ColumnElement, func, insert, select

from bisector.store.columns import Now
from bisector.store.database import Database
from bisector.store.rows import LogPart
from bisector.store.tables import jobs, log_chunks


class Logs:
    def __init__(self, database: Database) -> None:
        self._database = database

    def append(self, job_id: str, action_id: str, text: str) -> None:
        data = text.encode(errors="replace")
        stop = select(func.coalesce(func.max(log_chunks.c.stop), 0) + len(data))
        row = insert(log_chunks).values(job_id=job_id, action_id=action_id, data=data)
        row = row.values(stop=stop.where(*_of(job_id, action_id)).scalar_subquery(), written=Now())
        if data:
            with self._database.write() as connection:
                # During a takeover two workers can write to one log.
                lock = select(jobs.c.id).where(jobs.c.id == job_id).with_for_update(key_share=True)
                connection.execute(lock)
                connection.execute(row)

    def read(self, job_id: str, action_id: str, offset: int = 0) -> LogPart:
        """From `offset` to the end so far. A log that does not exist is empty."""
        query = select(log_chunks.c.stop, log_chunks.c.data).where(*_of(job_id, action_id))
        query = query.where(log_chunks.c.stop > offset).order_by(log_chunks.c.stop)
        with self._database.read() as connection:
            chunks = connection.execute(query).all()
        if not chunks:
            return LogPart(text="", offset=offset)
        stop = chunks[-1].stop
        data = b"".join(chunk.data for chunk in chunks)[offset - stop :]
        # An offset that `read` did not give may fall inside a character.
        return LogPart(text=data.decode(errors="ignore"), offset=stop)

    def text(self, job_id: str, action_id: str) -> str:
        return self.read(job_id, action_id).text

    def tail(self, job_id: str, action_id: str, size: int = 8000) -> str:
        """The last `size` bytes."""
        query = select(func.max(log_chunks.c.stop)).where(*_of(job_id, action_id))
        with self._database.read() as connection:
            stop = connection.scalar(query) or 0
        return self.read(job_id, action_id, max(0, stop - size)).text

    def sizes(self, job_id: str) -> dict[str, int]:
        """By action id, in the order in which the logs began."""
        query = (
            select(log_chunks.c.action_id, func.max(log_chunks.c.stop))
            .where(log_chunks.c.job_id == job_id)
            .group_by(log_chunks.c.action_id)
            .order_by(func.min(log_chunks.c.written))
        )
        with self._database.read() as connection:
            return {row[0]: row[1] for row in connection.execute(query)}


def _of(job_id: str, action_id: str) -> tuple[ColumnElement[bool], ...]:
    return log_chunks.c.job_id == job_id, log_chunks.c.action_id == action_id
