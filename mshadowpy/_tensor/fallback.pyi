from collections.abc import Callable
from typing import Any

def call_numpy(function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any: ...
