"""The environment variables through which values reach commands."""

from bisector.job.job import Job
from bisector.job.recipes import find_recipe
from bisector.job.values import as_text

RESERVED = frozenset(
    f"BISECT_{name}"
    for name in (
        "SRC",
        "OUT",
        "PORT",
        "PORT_2",
        "PORT_3",
        "SCRATCH",
        "JOB_DIR",
        "RECIPE_DIR",
        "URL",
        "DEVICES",
    )
)


def variable(name: str) -> str:
    return f"BISECT_{name.upper().replace('-', '_')}"


def param_variable(name: str) -> str:
    return variable(f"param_{name}")


def job_variables(job: Job) -> dict[str, str]:
    """What every command of the job sees, whatever it needs."""
    variables = {param_variable(name): as_text(value) for name, value in job.params.items()}
    variables["BISECT_JOB_DIR"] = str(job.folder)
    if job.recipe:
        variables["BISECT_RECIPE_DIR"] = str(find_recipe(job.recipe, job.folder).parent)
    return variables
