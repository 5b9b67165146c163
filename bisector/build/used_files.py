"""The job's files, as they go into a key."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

from bisector.build.outside_scripts import outside_scripts
from bisector.build.workshop import Workshop
from bisector.job.files import files_used_by
from bisector.job.job import Job
from bisector.job.variables import job_variables


def used_files(shop: Workshop, command: str, *, listed: bool = True) -> tuple[Path, ...]:
    """Which they are is settled once a job. What they hold is read every time."""
    job = shop.job if listed else shop.job.model_copy(update={"files": ()})
    return shop.once_a_job((command, listed), partial(_files_of, job, command))


def _files_of(job: Job, command: str) -> tuple[Path, ...]:
    files = files_used_by(job, command)
    return tuple(dict.fromkeys((*files, *outside_scripts(job, command, files))))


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
