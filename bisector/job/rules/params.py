"""A job gives the parameters that its recipe asks for, and no misspelt ones."""

from collections.abc import Iterator

from bisector.job.job import Job
from bisector.job.problems import Problem, suggestion
from bisector.job.recipes import Recipe
from bisector.job.variables import param_variable


def params(job: Job, recipe: Recipe) -> Iterator[Problem]:
    documented = recipe.about.params
    if not documented:
        return
    known = {*documented, *recipe.keys.get("params", {})}
    commands = "\n".join(job.commands.values())
    for name in job.params:
        if name not in known and param_variable(name) not in commands:
            advice = suggestion(name, documented)
            yield Problem(f"params.{name}", f"recipe {recipe.name} has no such parameter. {advice}")
    for name, meaning in documented.items():
        if name not in job.params:
            yield Problem(f"params.{name}", f"is missing. Recipe {recipe.name} needs it: {meaning}")
