"""What the embedded scripts share. python.c runs this before each of them, in the same namespace,
so a script imports these names only for the type checker.

A script runs while an extension module is being imported, so that module is still empty and cannot
be changed yet. Python ends an import by making the module an attribute of its package.
when_imported waits for that assignment.
"""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# python.c has put these two into the namespace: the library that is being loaded, and its runtime.
FILE_NAME: str = globals()["FILE_NAME"]
RUNTIME: int = globals()["RUNTIME"]


def when_imported(module_name: str, action: Callable[[Any], None]) -> None:
    """Calls `action` with the module once it is whole. Its package must have been imported."""
    package_name, _, wanted = module_name.rpartition(".")
    package = sys.modules.get(package_name)
    if package is None or wanted in vars(package):
        return
    plain = type(package)

    def set_attribute(self: Any, name: str, value: Any) -> None:
        plain.__setattr__(self, name, value)
        if name == wanted:
            plain.__setattr__(self, "__class__", plain)
            action(value)

    package.__class__ = type(plain.__name__, (plain,), {"__setattr__": set_attribute})
