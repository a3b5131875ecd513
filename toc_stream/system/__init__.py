"""Operating system access, and the kind of build.

`system` is the `posix` module if that can be imported, and otherwise `portable`, which has the same names.
"""

from __future__ import annotations

import sys

from toc_stream import __version__

try:
    from toc_stream.system import posix as system
except ImportError:
    from toc_stream.system import portable as system  # type: ignore[no-redef]

__all__ = ["system"]

POLL_SECONDS = 0.02  # The interval of every loop that waits for input, a process or a task.
PURE_PYTHON_WARNING = (
    "this is the plain Python build, which is 30 to 100 times slower on large input; "
    "install a wheel, or reinstall with a C compiler"
)


def is_compiled() -> bool:
    """Checks one module, because a build compiles either all extension modules or none."""
    from toc_stream.model import events

    return not events.__file__.endswith((".py", ".pyc"))


def describe_build() -> str:
    """One line, such as `toc-stream 0.3.0 (compiled, Python 3.12.4, darwin)`."""
    build_type = "compiled" if is_compiled() else "not compiled"
    return f"toc-stream {__version__} ({build_type}, Python {sys.version.split()[0]}, {sys.platform})"
