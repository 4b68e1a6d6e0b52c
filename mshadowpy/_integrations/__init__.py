"""Tells other libraries about tensors, once a program has imported both.

In: the import of Dask, distributed or threadpoolctl, before or after ours. Out: the import of the module here that
registers with it. None of them is imported for a program that does not use it.
"""

import importlib
import sys
import warnings
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType

_waiting = {
    "threadpoolctl": "thread_limits",
    "dask.array": "dask_tasks",
    "distributed": "dask_workers",
}


def _integrate(library: str) -> None:
    module = _waiting.pop(library, None)
    if module is None:
        return
    try:
        importlib.import_module(f"{__name__}.{module}")
    except (ImportError, AttributeError) as error:  # a version that we do not know must still import
        warnings.warn(f"mshadowpy cannot register with this version of {library}: {error}", stacklevel=2)


class _ImportWatcher:
    """A finder that lets the others find the module, and has its loader call back."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in _waiting or self not in sys.meta_path:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in later)), None)
        if spec is None or spec.loader is None:
            return spec
        execute = spec.loader.exec_module

        def execute_and_integrate(module: ModuleType) -> None:
            execute(module)
            _integrate(module.__name__)

        spec.loader.exec_module = execute_and_integrate  # type: ignore[method-assign]
        return spec


def watch_imports() -> None:
    """Register with the libraries that are imported already, and with the others when they are."""
    for library in [name for name in _waiting if sys.modules.get(name)]:
        _integrate(library)
    if _waiting:
        sys.meta_path.insert(0, _ImportWatcher())
