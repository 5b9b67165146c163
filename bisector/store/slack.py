"""The jobs asked for in Slack, and how much Slack has been told of each."""

from contextlib import suppress

from sqlalchemy import (
    Boolean,
    Column,
    ColumnElement,
    Double,
    Integer,
    Table,
    exc,
    insert,
    select,
    update,
)

from bisector.records.record import Record
from bisector.store.columns import Now, PlainText
from bisector.store.database import Database
from bisector.store.jobs import new_job_id
from bisector.store.tables import metadata

requests = Table(
    "slack_requests",
    metadata,
    # No foreign key: the job is made only once its revisions have been checked.
    Column("job_id", PlainText, primary_key=True),
    Column("delivery", PlainText, nullable=False, index=True, unique=True),
    Column("channel", PlainText, nullable=False),
    Column("user_id", PlainText, nullable=False),
    Column("text", PlainText, nullable=False),
    Column("created", Double, nullable=False),
    Column("admitted", Boolean, nullable=False, default=False),
    Column("refusal", PlainText),
    Column("ts", PlainText),
    Column("shown", PlainText, nullable=False, default=""),
    Column("closed", Boolean, nullable=False, default=False, index=True),
    Column("failures", Integer, nullable=False, default=0),
    Column("turn", Integer, nullable=False, default=0),
    Column("due", Double, nullable=False, default=0),
)
_UNCHECKED = ~requests.c.admitted & requests.c.refusal.is_(None)


class SlackRequest(Record):
    job_id: str
    channel: str
    user_id: str
    text: str
    """The command, as Slack sent it."""
    admitted: bool
    """Whether the job exists."""
    refusal: str | None
    """Why it never will."""
    ts: str | None
    """Slack's name for the job's message, once that is posted."""
    shown: str
    """What that message says."""
    failures: int
    """How many calls to Slack have failed in a row."""
    turn: int


class SlackRequests:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, delivery: str, channel: str, user_id: str, text: str) -> SlackRequest:
        """A `delivery` that has come before gives the request that it made then."""
        row = insert(requests).values(job_id=new_job_id(), delivery=delivery, created=Now())
        with suppress(exc.IntegrityError), self._database.write() as connection:
            connection.execute(row.values(channel=channel, user_id=user_id, text=text))
        return self._where(requests.c.delivery == delivery)[0]

    def get(self, job_id: str) -> SlackRequest | None:
        return next(iter(self._where(requests.c.job_id == job_id)), None)

    def latest(self, channel: str, most: int) -> list[SlackRequest]:
        return self._where(requests.c.channel == channel, most=most)

    def unchecked(self) -> list[SlackRequest]:
        return self._where(~requests.c.closed, _UNCHECKED)[::-1]

    def admit(self, job_id: str) -> bool:
        """False if it was refused meanwhile."""
        return self._update(job_id, requests.c.refusal.is_(None), admitted=True)

    def refuse(self, job_id: str, reason: str) -> bool:
        """False if it was admitted or refused already."""
        return self._update(job_id, _UNCHECKED, refusal=reason)

    def due(self) -> list[SlackRequest]:
        """Those that Slack may have to be told more of, oldest first."""
        return self._where(~requests.c.closed, requests.c.due <= Now())[::-1]

    def claim(self, request: SlackRequest, seconds: float) -> bool:
        """The right to make one call. False if another service has had it since `due`."""
        unchanged = requests.c.turn == request.turn
        return self._update(request.job_id, unchanged, turn=request.turn + 1, due=Now() + seconds)

    def mark_shown(self, job_id: str, ts: str | None, text: str) -> None:
        self._release(job_id, ts=ts, shown=text, failures=0, due=0)

    def postpone(self, job_id: str, seconds: float) -> None:
        self._release(job_id, failures=requests.c.failures + 1, due=Now() + seconds)

    def close(self, job_id: str) -> None:
        self._release(job_id, closed=True)

    def _release(self, job_id: str, **values: object) -> None:
        self._update(job_id, turn=requests.c.turn + 1, **values)

    def _where(self, *where: ColumnElement[bool], most: int | None = None) -> list[SlackRequest]:
        query = select(requests).where(*where).order_by(requests.c.created.desc()).limit(most)
        with self._database.read() as connection:
            return [SlackRequest(**row) for row in connection.execute(query).mappings()]

    def _update(self, job_id: str, *where: ColumnElement[bool], **values: object) -> bool:
        change = update(requests).where(requests.c.job_id == job_id, *where).values(**values)
        with self._database.write() as connection:
            return bool(connection.execute(change).rowcount)
