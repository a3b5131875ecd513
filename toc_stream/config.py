"""Loads Options from the config file and the TOC_* variables, for the command line and the adapters."""

from __future__ import annotations

import os

from toc_stream.model.validators import OptionError, suggest_spelling
from toc_stream.options import PERSISTENT_SETTINGS, VALIDATORS, Options
from toc_stream.system.files import get_xdg_directory

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

ENVIRONMENT_VARIABLES = {f"TOC_{name.upper()}": name for name in (*PERSISTENT_SETTINGS, "conversation")}


def load_options(**settings: object) -> Options:
    """Precedence: `settings`, TOC_* variables, config file. Raises OptionError, which names the source.

    Nothing is read from the working directory, so a repository cannot change what is hidden.
    """
    errors: list[str] = []
    options = load_options_leniently(errors.append, **settings)
    if errors:
        raise OptionError(errors[0])
    return options


def load_options_leniently(warn: Callable[[str], object], /, **settings: object) -> Options:
    """Like `load_options`, for runs in which a configuration error must not stop the command.

    An invalid key or value is reported to `warn` and ignored. An unreadable file may contain exclusions, so
    it disables compression. Only an error in `settings` raises OptionError.
    """
    configured: dict[str, object] = {}
    try:
        table = _read_config_file()
    except OptionError as error:
        table = {"enabled": False}
        warn(str(error))
    for name, value in table.items():
        try:
            configured[name] = _validate_file_setting(name, value)
        except OptionError as error:
            warn(str(error))
    for variable, name in ENVIRONMENT_VARIABLES.items():
        try:
            if text := os.environ.get(variable):
                value = VALIDATORS[name].parse_value(text, variable)
                configured[name] = _require_absolute_cache_dir(name, value, variable)
        except OptionError as error:
            warn(str(error))
    return Options(**(configured | settings))


def get_config_path() -> str:
    return os.path.join(get_xdg_directory("XDG_CONFIG_HOME", ".config"), "toc", "config.toml")


def check_unknown_variables() -> list[str]:
    """Return a warning for each unknown TOC_* variable. It is not an error: other tools share the prefix."""
    unknown = sorted(
        name for name in os.environ if name.startswith("TOC_") and name not in ENVIRONMENT_VARIABLES
    )
    return [
        f"ignoring unknown variable {name}{suggest_spelling(name, list(ENVIRONMENT_VARIABLES))}"
        for name in unknown
    ]


def _read_config_file() -> dict[str, object]:
    try:
        path = get_config_path()
        with open(path, "rb") as file:
            data = file.read()
    except OSError as error:
        if error.filename and os.path.isfile(error.filename):
            raise OptionError(f"cannot read {error.filename}: {error.strerror}") from None
        return {}
    import tomllib

    import webencodings

    try:
        return tomllib.loads(webencodings.decode(data, "utf-8", "strict")[0])
    except (ValueError, RecursionError) as error:
        raise OptionError(f"{path} is not valid TOML: {error}") from None


def _validate_file_setting(name: str, value: object) -> object:
    if name not in PERSISTENT_SETTINGS:
        hint = (
            " (it is a flag only)"
            if name in VALIDATORS
            else suggest_spelling(name, list(PERSISTENT_SETTINGS))
        )
        raise OptionError(f"{get_config_path()}: unknown key {name!r}{hint}")
    label = f"{get_config_path()}: {name}"
    return _require_absolute_cache_dir(name, VALIDATORS[name].validate_value(value, label), label)


def _require_absolute_cache_dir(name: str, value: object, label: str) -> object:
    """Return `value`. A relative `cache_dir` is rejected: it would resolve inside the current repository."""
    if name == "cache_dir" and not os.path.isabs(os.path.expanduser(str(value))):
        raise OptionError(f"{label} must be an absolute path or start with ~, not {value!r}")
    return value
