"""Whether a job looks for a fix, where a list can read it."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column(
        "jobs", sa.Column("find_fix", sa.Boolean, nullable=False, server_default=sa.false())
    )
