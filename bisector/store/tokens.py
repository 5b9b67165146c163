"""Access tokens, of which only a hash is kept."""

import hashlib
import secrets

from sqlalchemy import Column, Double, Table, delete, insert, or_, select

from bisector.records.errors import InputError
from bisector.records.record import Record
from bisector.store.columns import Now, PlainText
from bisector.store.database import Database
from bisector.store.tables import metadata

# Lets a secret scanner recognise a token, and keeps one from starting with "-".
PREFIX = "bsct_"
# Room for an e-mail address, which is the longest name that people give.
MAX_NAME_CHARACTERS = 100

tokens = Table(
    "tokens",
    metadata,
    Column("id", PlainText, primary_key=True),
    Column("name", PlainText, nullable=False),
    Column("digest", PlainText, nullable=False, index=True, unique=True),
    Column("created", Double, nullable=False),
)


class StoredToken(Record):
    id: str
    name: str
    created: float


class Tokens:
    def __init__(self, database: Database) -> None:
        self._database = database

    def create(self, name: str) -> str:
        """A name can have several tokens, so that a new one can be in use before the old goes."""
        name = name.strip()
        if not (name and name.isprintable() and len(name) <= MAX_NAME_CHARACTERS):
            raise InputError(
                f"A token's name needs 1 to {MAX_NAME_CHARACTERS} printable characters, "
                f'found "{name}". Name the person or the script that will use it.'
            )
        token = PREFIX + secrets.token_urlsafe(32)
        row = {"id": secrets.token_hex(4), "name": name, "digest": _digest(token)}
        with self._database.write() as connection:
            connection.execute(insert(tokens).values(**row, created=Now()))
        return token

    def holder(self, token: str) -> str | None:
        """The name that the token was made for; None if it is unknown or revoked."""
        query = select(tokens.c.name).where(tokens.c.digest == _digest(token.strip()))
        with self._database.read() as connection:
            name: str | None = connection.scalar(query)
        return name

    def all(self) -> list[StoredToken]:
        query = select(tokens.c.id, tokens.c.name, tokens.c.created).order_by(tokens.c.created)
        with self._database.read() as connection:
            return [StoredToken(**row) for row in connection.execute(query).mappings()]

    def revoke(self, which: str) -> int:
        """By name, by id, or by the token itself if one has leaked. Gives how many went."""
        meant = or_(tokens.c.name == which, tokens.c.id == which, tokens.c.digest == _digest(which))
        with self._database.write() as connection:
            if revoked := connection.execute(delete(tokens).where(meant)).rowcount:
                return revoked
        raise InputError("No token has that name or id. `bisector token list` shows them.")


def _digest(token: str) -> str:
    # 256 random bits cannot be guessed, so a salt or a slow hash would add nothing.
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
