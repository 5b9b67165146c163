"""`bisector token`: make, list and revoke the service's access tokens."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from bisector.store.tokens import Tokens


def register(app: typer.Typer) -> None:
    token = typer.Typer(no_args_is_help=True)
    token.command()(create)
    token.command("list")(list_tokens)
    token.command()(revoke)
    app.add_typer(token, name="token", help="Make, list and revoke the service's access tokens.")


def create(name: Annotated[str, typer.Argument(help="Who or what will use it.")]) -> None:
    """Print a new token. Only its hash is kept, so it cannot be shown again."""
    with _tokens() as tokens:
        print(tokens.create(name))


def list_tokens() -> None:
    """Show each token's id, date and name."""
    with _tokens() as tokens:
        found = tokens.all()
    for token in found:
        print(f"{token.id}  {datetime.fromtimestamp(token.created):%Y-%m-%d %H:%M}  {token.name}")
    if not found:
        typer.echo("There are no tokens. `bisector token create NAME` makes one.", err=True)


def revoke(name: Annotated[str, typer.Argument(help="A name, an id, or the token.")]) -> None:
    """Stop a token from working, at once. A name revokes all of its tokens."""
    from bisector.report.wording import count

    with _tokens() as tokens:
        print(f"Revoked {count(tokens.revoke(name), 'token')}.")


@contextmanager
def _tokens() -> Iterator["Tokens"]:
    from bisector.settings import Settings
    from bisector.store.store import Store
    from bisector.store.tokens import Tokens

    with Store(Settings()) as store:
        yield Tokens(store.database)
