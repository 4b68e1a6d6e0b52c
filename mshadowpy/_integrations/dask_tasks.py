"""Makes tensors chunks of Dask's arrays, and has its local schedulers finish each task's work within that task.

A task that returned a pending tensor would leave its work to whichever thread read the result, and would keep its
inputs alive after Dask had released them.
"""

import os
from collections.abc import MutableMapping
from typing import Any

from dask.array import register_chunk_type
from dask.callbacks import Callback
from dask.task_spec import Task

from mshadowpy._runtime.threads import get_num_threads, set_num_threads
from mshadowpy._tensor.evaluate import evaluate
from mshadowpy._tensor.tensor import Tensor


class Finishing:
    """A task's function, followed by the evaluation of the tensors that it returns."""

    def __init__(self, function: Any) -> None:
        self.__wrapped__ = function  # under which name Dask's diagnostics look for it
        self.scheduler_process = os.getpid()

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        if os.getpid() == self.scheduler_process:
            return self.run(arguments, keywords)
        # The multiprocessing scheduler starts a process for each core.
        threads = get_num_threads()
        set_num_threads(1)
        try:
            return self.run(arguments, keywords)
        finally:
            set_num_threads(threads)

    def run(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        result = self.__wrapped__(*arguments, **keywords)
        parts = result.values() if type(result) is dict else result if type(result) in (tuple, list) else (result,)
        if tensors := [part for part in parts if isinstance(part, Tensor)]:
            evaluate(*tensors)
        return result


def _finish_tasks(graph: MutableMapping[Any, Any]) -> None:
    for key, task in graph.items():
        if type(task) is Task:
            graph[key] = Task(task.key, Finishing(task.func), *task.args, **task.kwargs)


register_chunk_type(Tensor)
Callback(start=_finish_tasks).register()
