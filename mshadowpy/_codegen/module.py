"""The text of one LLVM module: its functions, tables and declarations."""

import itertools


class Module:
    """Collects top-level definitions, each once, and hands out names."""

    def __init__(self) -> None:
        self._definitions: dict[str, str] = {}
        self._tables: dict[str, str] = {}
        self._counter = itertools.count()

    def name(self, stem: str = "v") -> str:
        """Return a name, without its sigil, that nothing else in the module has."""
        return f"{stem}{next(self._counter)}"

    def __contains__(self, symbol: str) -> bool:
        return symbol in self._definitions

    def define(self, symbol: str, text: str) -> None:
        """Add the definition or declaration of `symbol`."""
        self._definitions[symbol] = text

    def table(self, initializer: str) -> str:
        """Return the symbol of a constant with this type and contents."""
        if initializer not in self._tables:
            symbol = self._tables[initializer] = self.name("table")
            self.define(symbol, f"@{symbol} = private constant {initializer}, align 64")
        return self._tables[initializer]

    def call(self, symbol: str, result: str, *arguments: tuple[str, str]) -> str:
        """Declare an intrinsic, and return the instruction that calls it on (type, name) pairs."""
        if symbol not in self:
            self.define(symbol, f"declare {result} @{symbol}({', '.join(kind for kind, _ in arguments)})")
        return f"call {result} @{symbol}({', '.join(f'{kind} {name}' for kind, name in arguments)})"

    def __str__(self) -> str:
        return "\n".join(self._definitions.values())
