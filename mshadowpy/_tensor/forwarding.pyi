from collections.abc import Callable
from typing import Any, Self, final

@final
class Forwarder:
    def __new__(cls, function: Callable[..., Any], method: Callable[..., Any]) -> Self: ...
    def __call__(self, *arguments: Any, **keywords: Any) -> Any: ...
