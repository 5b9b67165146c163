"""What must be built before what."""

from graphlib import TopologicalSorter

from bisector.job.job import Job


def build_order(job: Job) -> tuple[str, ...]:
    """Components and steps, each after its needs and after the component that pins it."""
    before = {name: step.needs for name, step in job.steps.items()}
    for name, component in job.components.items():
        parent = (component.pinned_by.component,) if component.pinned_by else ()
        before[name] = (*component.needs, *parent)
    graph = {name: before[name] for name in (*job.components, *job.steps)}
    return tuple(name for name in TopologicalSorter(graph).static_order() if name in graph)
