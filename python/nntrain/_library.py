"""The C library: its declarations, its errors and its messages in Python's spelling."""

import json
import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cffi


class NntrainWarning(UserWarning):
    """A note on the data, or a warning about a model or a prediction."""


def _declarations(path: Path) -> str:
    """The public part of a header, less the directives that cffi does not take."""
    text = path.read_text(encoding="utf-8").partition("#if defined(NNTRAIN_IMPLEMENTATION)")[0]
    text = re.sub(r"(?s)/\*.*?\*/|#ifdef __cplusplus.*?#endif", "", text)
    return re.sub(r"(?m)^#(?!define \w+ \d+ *$).*|NNT_API ", "", text)


_HERE = Path(__file__).parent
ffi: Any = cffi.FFI()
ffi.cdef(_declarations(_HERE / "nntrain.h") + _declarations(_HERE / "library.h"))
lib: Any = ffi.dlopen(str(_HERE / "libnntrain.so"))
version = f"{lib.NNT_VERSION_NUMBER // 10000}.{lib.NNT_VERSION_NUMBER // 100 % 100}.{lib.NNT_VERSION_NUMBER % 100}"

_ERRORS = {
    lib.NNT_ERROR_MEMORY: MemoryError,
    lib.NNT_ERROR_FILE: OSError,
    lib.NNT_ERROR_DIVERGED: FloatingPointError,
    lib.NNT_ERROR_DEVICE: RuntimeError,
}


def text(pointer: Any) -> str:
    return str(ffi.string(pointer).decode(errors="replace"))


def check(error: Any) -> None:
    if error.status:
        raise _ERRORS.get(error.status, ValueError)(respell(text(error.message)))


def call(function: Callable[..., Any], *arguments: Any) -> Any:
    """Calls a function whose last parameter is an error."""
    error = ffi.new("nnt_error *")
    result = function(*arguments, error)
    check(error)
    return result


def written(function: Callable[..., int], *before: Any, after: tuple[Any, ...] = ()) -> bytes:
    """Calls a function that measures its result, and then fills a buffer."""
    buffer = bytearray(call(function, *before, ffi.NULL, 0, *after))
    call(function, *before, ffi.from_buffer(buffer), len(buffer), *after)
    return bytes(buffer)


def _parameter(option: str) -> str:
    """scikit-learn takes whatever has a `transform` for a transformer."""
    return "transformation" if option == "transform" else option.replace("-", "_")


OPTIONS = {_parameter(option["name"]): option for option in json.loads(written(lib.nnt_options_json))}

# What the command line does with these flags, an argument of a method does here.
_ARGUMENTS = {
    "target": "y",
    "inputs": "X",
    "weight": "sample_weight",
    "group": "groups",
    "sequence": "records",
    "validation FILE": "validation_data",
    "calibrate": "calibrate()",
    "future FILE": "future",
    "device": "device",
    "submodel VALUE": "submodel",
}
_FLAGS = [*_ARGUMENTS, *(option["name"] for option in OPTIONS.values())]
_FLAG = re.compile(rf"(?:--|(?<=option '))({'|'.join(_FLAGS)})(?![\w-])(?: (-?\w+(?:[.+-]\w+)*))?")


def _argument(flag: re.Match[str]) -> str:
    name, value = flag.groups()
    spelt = _ARGUMENTS.get(name, _parameter(name))
    if name in ("ignore", "categorical") and value and value.isdigit():
        return f"{spelt}={int(value) - 1}"
    if name not in _ARGUMENTS and value and re.match(r"-?\d", value):
        return f"{spelt}={value}"
    if name not in _ARGUMENTS and value in (OPTIONS[spelt]["value"] or "").split("|"):
        return f"{spelt}={value!r}"
    return f"{spelt} {value}" if value else spelt


def respell(message: str) -> str:
    message = re.sub(r"column \d+ \(('.*?')\)", r"column \1", message).replace("0.15 or FILE", "0.15")
    return _FLAG.sub(_argument, message)


def warn(message: str) -> None:
    warnings.warn(respell(message), NntrainWarning, stacklevel=4)


def options() -> dict[str, str]:
    """What each of the library's options does."""
    return {name: respell(option["help"]) for name, option in OPTIONS.items()}
