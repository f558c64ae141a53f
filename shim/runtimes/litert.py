"""Fits the option num_threads of LiteRT's Interpreter. litert.c embeds and runs this script."""

from __future__ import annotations

import functools

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from python import RUNTIME, when_imported

OPTION = "num_threads"


def fit_option(cls: Any, fit: Callable[[int, int], int]) -> None:
    """Makes the class's constructor take the option as an upper bound."""
    construct = getattr(cls, "__init__", None)
    code = getattr(construct, "__code__", None)
    if not construct or not code:
        return
    places = code.co_varnames[: code.co_argcount]

    def fitted(asked: Any) -> Any:
        """Any other value is left for the runtime to take or to refuse."""
        return fit(RUNTIME, asked) if isinstance(asked, int) and 1 < asked < 2**31 else asked

    @functools.wraps(construct)
    def construct_fitted(*arguments: Any, **options: Any) -> None:
        if OPTION in options:
            options[OPTION] = fitted(options[OPTION])
        elif OPTION in places[: len(arguments)]:
            at = places.index(OPTION)
            arguments = (*arguments[:at], fitted(arguments[at]), *arguments[at + 1 :])
        construct(*arguments, **options)

    cls.__init__ = construct_fitted


def install(fit: Callable[[int, int], int]) -> None:
    def wrap(module: Any) -> None:
        fit_option(getattr(module, "Interpreter", None), fit)

    for package in ("ai_edge_litert", "tflite_runtime", "tensorflow.lite.python"):
        when_imported(f"{package}.interpreter", wrap)
