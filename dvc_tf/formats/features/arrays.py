"""One array of feature rows from .npy, .npz or HDF5. Nothing is ever unpickled."""

import contextlib
import functools
import io
import math
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from dvc_tf import storage
from dvc_tf.errors import DvcError

MAX_VALUES = 1 << 28  # 1 GiB of float32
_MAX_HEADER_BYTES = 10_000
HDF5 = (".h5", ".hdf5", ".hdf")
PICKLES = (".pt", ".pth", ".pkl", ".pickle")
_FAULTS = (
    OSError,
    ValueError,
    KeyError,
    EOFError,
    RuntimeError,
    SyntaxError,
    TypeError,
    zipfile.BadZipFile,
    zlib.error,
    tokenize.TokenError,
)


def pickle_error(path: storage.PathLike) -> DvcError:
    load = "pickle.load(open(PATH, 'rb'))"
    if storage.suffix(path) in (".pt", ".pth"):
        load = "torch.load(PATH, map_location='cpu', weights_only=True)"
    return DvcError(
        f"{path}: a pickle (torch or Python) can run code, so it is not opened. If you trust it, convert it: "
        f"data = {load}; then "
        "numpy.savez('features.npz', **{k: numpy.asarray(v) for k, v in data.items()}) "
        "for a dictionary of videos, or numpy.save('VIDEO.npy', numpy.asarray(data)) for one video"
    )


@contextlib.contextmanager
def faults_of(place: str) -> Iterator[None]:
    """Report what the array libraries raise on a damaged file as a fault of `place`."""
    try:
        yield
    except _FAULTS as error:
        raise DvcError(f"{place}: {error}") from error


def _check_header(shape: tuple[int, ...], dtype: np.dtype) -> None:
    if dtype.hasobject:
        raise ValueError(
            "it holds pickled Python objects, which are not opened; save a plain array of numbers"
        )
    if dtype.kind not in "fiub":
        raise ValueError(f"it holds {dtype} values, not numbers")
    if min(shape, default=0) < 0 or math.prod(shape) > MAX_VALUES:
        raise ValueError(f"its shape {shape} is beyond the limit of {MAX_VALUES:,} values a video")


@functools.lru_cache(maxsize=4096)
def _parse_header(header: bytes, short: bool) -> tuple[tuple[int, ...], bool, np.dtype]:
    """Cached, since parsing takes as long as reading a short video's rows."""
    read = np.lib.format.read_array_header_1_0 if short else np.lib.format.read_array_header_2_0
    return read(io.BytesIO(header))


def read_header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    magic = stream.read(8)
    if len(magic) < 8 or not magic.startswith(b"\x93NUMPY"):
        raise ValueError("not a NumPy array file" if magic else "the file is empty")
    length = stream.read(2 if magic[6] == 1 else 4)
    header = length + stream.read(min(int.from_bytes(length, "little"), _MAX_HEADER_BYTES))
    shape, fortran_order, dtype = _parse_header(header, magic[6] == 1)
    _check_header(shape, dtype)
    return shape, fortran_order, dtype


def _check_length(found: int, size: int) -> None:
    if found < size:
        raise ValueError(f"the file is cut short: {found:,} of {size:,} bytes")


def npy_file_shape(path: str) -> tuple[int, ...]:
    """From the header of a file that is as long as that says. The rows are not read."""
    start = io.BytesIO(storage.read_range(path, 0, _MAX_HEADER_BYTES))
    shape, _, dtype = read_header(start)
    _check_length(storage.size(path) - start.tell(), math.prod(shape) * dtype.itemsize)
    return shape


def is_whole_npy(path: str) -> bool:
    try:
        npy_file_shape(path)
    except _FAULTS:
        return False
    return True


def read_npy(stream: IO[bytes]) -> np.ndarray:
    shape, fortran_order, dtype = read_header(stream)
    size = math.prod(shape) * dtype.itemsize
    _check_length(len(data := stream.read(size)), size)
    return np.frombuffer(data, dtype).reshape(shape, order="F" if fortran_order else "C")


def read_npy_file(path: str) -> np.ndarray:
    with storage.open_read(path) as stream:
        return read_npy(stream)


class Archive:
    """An open .npz or HDF5 file."""

    def __init__(self, path: str) -> None:
        self._is_zip = storage.suffix(path) not in HDF5
        self._stream = storage.open_read(path)
        try:
            if self._is_zip:
                self._file: Any = zipfile.ZipFile(self._stream)
            else:
                import h5py

                self._file = h5py.File(self._stream, "r")
        except _FAULTS as error:
            self._stream.close()
            raise DvcError(
                f"{path}: damaged, or not {'.npz' if self._is_zip else 'HDF5'}: {error}"
            ) from error

    def members(self) -> list[str]:
        """The names of its arrays that have two dimensions or more (for .npz, of all arrays)."""
        if self._is_zip:
            return [name[:-4] for name in self._file.namelist() if name.endswith(".npy")]
        shapes: dict[str, tuple[int, ...]] = {}
        self._file.visititems(lambda name, item: shapes.update({name: getattr(item, "shape", None) or ()}))
        return [name for name, shape in shapes.items() if len(shape) > 1]

    def read(self, member: str) -> np.ndarray:
        if self._is_zip:
            with self._file.open(member + ".npy") as stream:
                return read_npy(stream)
        dataset = self._file[member]
        _check_header(dataset.shape, dataset.dtype)
        return dataset[()]

    def shape(self, member: str) -> tuple[int, ...]:
        if self._is_zip:
            with self._file.open(member + ".npy") as stream:
                return read_header(stream)[0]
        dataset = self._file[member]
        _check_header(dataset.shape, dataset.dtype)
        return dataset.shape

    def close(self) -> None:
        self._file.close()
        self._stream.close()


def rows_and_width(shape: tuple[int, ...]) -> tuple[int, int]:
    """(T, D). Axes of length 1, as in [1, T, D] or [T, D, 1, 1], are dropped."""
    sizes = list(shape)
    while len(sizes) > 2 and 1 in sizes:
        del sizes[-1 if sizes[-1] == 1 else sizes.index(1)]
    if len(sizes) != 2 or 0 in sizes:
        raise ValueError(
            f"features must have the shape [rows, width] with at least one row, not {list(shape)}"
        )
    return sizes[0], sizes[1]


def as_rows(array: np.ndarray) -> np.ndarray:
    """Finite float32 [T, D]."""
    with np.errstate(over="ignore"):
        rows = np.ascontiguousarray(array.reshape(rows_and_width(array.shape)), np.float32)
    if not (finite := np.isfinite(rows)).all():
        raise ValueError(f"row {finite.all(axis=1).argmin()} holds NaN or infinity")
    return rows
