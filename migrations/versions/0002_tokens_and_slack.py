"""Access tokens, and the jobs asked for in Slack."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "tokens",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("digest", sa.Text, nullable=False, index=True, unique=True),
        sa.Column("created", sa.Double, nullable=False),
    )
    op.create_table(
        "slack_requests",
        sa.Column("job_id", sa.Text, primary_key=True),
        sa.Column("delivery", sa.Text, nullable=False, index=True, unique=True),
        sa.Column("channel", sa.Text, nullable=False),
        sa.Column("user_id", sa.Text, nullable=False),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("created", sa.Double, nullable=False),
        sa.Column("admitted", sa.Boolean, nullable=False),
        sa.Column("refusal", sa.Text),
        sa.Column("ts", sa.Text),
        sa.Column("shown", sa.Text, nullable=False),
        sa.Column("closed", sa.Boolean, nullable=False, index=True),
        sa.Column("failures", sa.Integer, nullable=False),
        sa.Column("turn", sa.Integer, nullable=False),
        sa.Column("due", sa.Double, nullable=False),
    )
