"""Trains on NumPy arrays through ctypes. Usage: fit_numpy.py LIBRARY

Build: cc -O2 -DNNTRAIN_IMPLEMENTATION -x c -shared -fPIC nntrain.h -lm -o libnntrain.so
"""

import ctypes
import sys
from ctypes import c_char_p, c_int, c_size_t, c_void_p
from typing import Any

import numpy as np

REGRESS = 1


class Error(ctypes.Structure):
    _fields_ = (("status", c_int), ("message", ctypes.c_char * 508))


def load(path: str) -> ctypes.CDLL:
    """Without these declarations ctypes would cut pointers down to ints, and take arrays of any type."""
    doubles = np.ctypeslib.ndpointer(np.float64, flags="C_CONTIGUOUS")
    error = ctypes.POINTER(Error)
    calls: dict[str, tuple[Any, ...]] = {
        "nnt_data_create": (c_void_p, c_size_t, doubles, c_size_t, doubles, c_size_t, c_void_p, c_int, error),
        "nnt_options_create": (c_void_p, c_char_p, error),
        "nnt_options_for_net": (c_void_p, c_void_p),
        "nnt_options_for_train": (c_void_p, c_void_p),
        "nnt_fit": (c_void_p, c_void_p, c_void_p, c_void_p, error),
        "nnt_predict": (c_int, c_void_p, c_size_t, doubles, c_size_t, doubles, c_size_t, error),
        "nnt_data_free": (None, c_void_p),
        "nnt_options_free": (None, c_void_p),
        "nnt_model_free": (None, c_void_p),
    }
    library = ctypes.CDLL(path)
    for name, (result, *arguments) in calls.items():
        getattr(library, name).restype = result
        getattr(library, name).argtypes = arguments
    return library


def fit_and_predict(nnt: ctypes.CDLL, x: np.ndarray, y: np.ndarray, new_x: np.ndarray, settings: str) -> np.ndarray:
    """Each array has a row for each sample."""
    x, y, new_x = (np.ascontiguousarray(array, dtype=np.float64) for array in (x, y, new_x))
    if len(x) != len(y):
        raise ValueError("x and y need the same number of rows")
    new_y = np.empty((len(new_x), y.shape[1]))
    err = Error()
    data = nnt.nnt_data_create(len(x), x, x.shape[1], y, y.shape[1], None, REGRESS, err)
    options = nnt.nnt_options_create(settings.encode(), err)
    model = nnt.nnt_fit(data, nnt.nnt_options_for_net(options), nnt.nnt_options_for_train(options), err)
    nnt.nnt_predict(model, len(new_x), new_x, new_x.shape[1], new_y, new_y.shape[1], err)
    nnt.nnt_model_free(model)
    nnt.nnt_options_free(options)
    nnt.nnt_data_free(data)
    if err.status:
        raise RuntimeError(err.message.decode(errors="replace"))
    return new_y


def main(path: str) -> None:
    x = np.random.default_rng(0).uniform(-1, 1, (400, 2))
    y = np.column_stack([x[:, 0] * x[:, 1], np.sin(2 * x[:, 0])])
    predicted = fit_and_predict(load(path), x[:300], y[:300], x[300:], "algorithm=lm hidden=8 epochs=60")
    print(f"RMSE on new rows: {np.sqrt(np.mean((predicted - y[300:]) ** 2)):.5f}")


if __name__ == "__main__":
    main(sys.argv[1])
