"""The job's files, as they go into a key."""

from collections.abc import Iterable
from pathlib import Path

from bisector.build.workshop import Workshop
from bisector.job.variables import job_variables


def file_digests(shop: Workshop, files: Iterable[Path]) -> dict[str, str]:
    """By a name that is the same wherever the job's folder lies, so that workers share builds."""
    variables = job_variables(shop.job)
    roots = {
        n: Path(variables[n]) for n in ("BISECT_RECIPE_DIR", "BISECT_JOB_DIR") if n in variables
    }

    def name_of(file: Path) -> str:
        for name, root in roots.items():
            if file.is_relative_to(root):
                return f"{name}/{file.relative_to(root)}"
        return str(file)

    return {name_of(file): shop.digests.of(file) for file in files}
