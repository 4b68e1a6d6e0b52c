"""The workloads, one module per suite. To add a workload, write it in one of these modules; nothing else lists it."""

from importlib import import_module

from bench.workload import Workload

SUITES = ("gauntlet", "extra1", "extra2", "extra3")


def load_suite(suite: str) -> dict[str, Workload]:
    """The suite's workloads by name, in the order that they are written."""
    members = vars(import_module(f"{__name__}.{suite}")).values()
    return {member.name: member for member in members if isinstance(member, Workload)}
