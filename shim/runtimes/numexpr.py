"""Lowers numexpr's default count. numexpr.c embeds and runs this script.

The package ends its import with `nthreads = _init_num_threads()`, which passes the default to
set_num_threads. We call that setter once more, just as its user could.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from python import RUNTIME, when_imported


def install(fit: Callable[[int, int], int]) -> None:
    def wrap(module: Any) -> None:
        def start() -> int:
            default = own_start()
            count = fit(RUNTIME, default)
            if count < default:
                module.set_num_threads(count)
            return count

        own_start: Any = getattr(module, "_init_num_threads", None)
        if own_start and hasattr(module, "set_num_threads"):
            module._init_num_threads = start

    when_imported("numexpr.utils", wrap)
