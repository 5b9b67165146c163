"""Bringing a database up to this release's tables."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock
from sqlalchemy import Connection, func, inspect, select, text

from bisector.records.errors import BisectorError
from bisector.store.database import Database

_BESIDE_PACKAGE = Path(__file__).parents[2]
# "bisector" as an integer; any number would do that other programs on the server do not use.
ADVISORY_LOCK = int.from_bytes(b"bisector")


def migrations_folder() -> Path:
    # A checkout comes first: an editable install also holds a copy, which goes stale.
    checkout = _BESIDE_PACKAGE / "migrations"
    if (checkout / "versions" / "0001_jobs.py").exists():
        return checkout
    return _BESIDE_PACKAGE / "bisector_migrations"


def migrate(database: Database) -> None:
    """Does not even import Alembic for a database that is up to date."""
    folder = migrations_folder()
    known = sorted(file.name.partition("_")[0] for file in folder.glob("versions/[0-9]*.py"))
    with database.read() as connection:
        found = _revision(connection)
    if found == known[-1]:
        return
    if found is not None and found not in known:
        raise BisectorError(
            f"The database {database.name} is at revision {found}, and this bisector knows only "
            f"those up to {known[-1]}. Upgrade bisector, or use another BISECTOR_HOME."
        )

    from alembic import command
    from alembic.config import Config

    with _alone(database) as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(folder).replace("%", "%%"))
        command.upgrade(config, "head")


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    return revision


@contextmanager
def _alone(database: Database) -> Iterator[Connection]:
    """A transaction that no other process migrates beside."""
    if database.file is None:
        with database.write() as connection:
            connection.execute(select(func.pg_advisory_xact_lock(ADVISORY_LOCK)))
            yield connection
        return
    with FileLock(f"{database.file}.lock"):
        with database.read() as connection:
            # Lets `status` and the dashboard read while a run writes. The file remembers it.
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        with database.write() as connection:
            yield connection
