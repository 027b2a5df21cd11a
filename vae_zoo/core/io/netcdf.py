"""netCDF files, and their conventions for missing values, packed values and dates."""

import contextlib
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from vae_zoo.core.io.arrays import Header

SUFFIXES = (".nc", ".nc4", ".cdf")
_MARKS = ("_FillValue", "missing_value", "valid_range", "valid_min", "valid_max")
_LINEAR = ("scale_factor", "add_offset")
_CONVENTIONS = (*_MARKS, *_LINEAR, "_Unsigned")
_DATES = np.dtype("datetime64[us]")


def is_netcdf(path: Path) -> bool:
    if path.suffix.lower() in SUFFIXES or not h5py.is_hdf5(path):
        return path.suffix.lower() in SUFFIXES
    with h5py.File(path) as file:
        return "_NCProperties" in file.attrs


def headers(path: Path) -> dict[str, Header]:
    with _opened(path) as file:
        found = dict(_variables(file))
        if file.disk_format == "NETCDF3":  # The library would read zeros past the file's end.
            size = sum(math.prod(each.shape) * each.dtype.itemsize for each in found.values())
            if size > path.stat().st_size:
                raise ValueError("it is cut short")
        axes_and_cells = {
            name
            for variable in found.values()
            for role in ("bounds", "coordinates")
            for name in str(getattr(variable, role, "")).split()
        }
        return {
            name: Header(
                variable.shape,
                _dtype(variable),
                variable.dimensions,
                is_coordinate=variable.name in {*axes_and_cells, *variable.dimensions},
            )
            for name, variable in found.items()
            if variable.shape
        }


def read(path: Path, name: str, rows: np.ndarray | None = None) -> np.ndarray:
    with _opened(path) as file:
        variable = file[name]
        if variable.dtype == np.uint8 and not has_conventions(vars(variable)):
            variable.set_auto_mask(False)  # 255 is white, and no mark.
        values = variable[:] if rows is None else np.ma.stack([variable[row] for row in rows])
        if dates := _calendar(variable):
            number, date, unit = dates
            return np.asarray(date + (_filled(values).astype(float) - number) * unit)
        return _filled(values) if np.ma.is_masked(values) else np.asarray(values)


def has_conventions(attributes: Mapping[str, Any]) -> bool:
    return any(name in attributes for name in _CONVENTIONS)


def decoded_dtype(stored: np.dtype[Any], attributes: Mapping[str, Any]) -> np.dtype[Any]:
    if stored.kind not in "uif" or not has_conventions(attributes):
        return stored
    is_packed = any(name in attributes for name in _LINEAR)
    return np.result_type(stored, np.float64 if is_packed else np.float32)


def decoded(stored: np.ndarray, attributes: Mapping[str, Any]) -> np.ndarray:
    """Applies the conventions to an array of another format, with NaN for what is missing."""
    import netCDF4

    is_float = stored.dtype.kind == "f" and stored.dtype.itemsize >= 4
    # A plain integer array may use its whole range, so only floats have a mark by default.
    unwritten = is_float and (stored == netCDF4.default_fillvals["f4"]).any()
    if stored.dtype.kind not in "uif" or not (unwritten or has_conventions(attributes)):
        return stored
    dtype = np.result_type(stored.dtype, np.float32 if stored.dtype.kind == "f" else stored.dtype)
    given = {name: attributes[name] for name in _CONVENTIONS if name in attributes}
    given |= {name: np.asarray(given[name], float) for name in _LINEAR if name in given}
    if is_float:  # A float32 array may have its marks in float64.
        given |= {name: np.asarray(given[name], dtype) for name in _MARKS if name in given}
    # The library opens only some HDF5 files, so it gets a copy in memory.
    with netCDF4.Dataset("copy", "w", diskless=True, format="NETCDF3_64BIT_DATA") as file:
        file.createDimension("flat", stored.size)
        fill = np.ravel(given.pop("_FillValue"))[0] if "_FillValue" in given else False
        variable = file.createVariable("values", dtype, ["flat"], fill_value=fill)
        variable[:] = stored.ravel()
        variable.setncatts(given)
        values = _filled(variable[:]).reshape(stored.shape)
    return values.astype(decoded_dtype(stored.dtype, attributes), copy=False)


def _opened(path: Path) -> Any:
    import netCDF4

    return netCDF4.Dataset(path.resolve())


def _variables(group: Any) -> Iterator[tuple[str, Any]]:
    for name, variable in group.variables.items():
        yield f"{group.path}/{name}".lstrip("/"), variable
    for inner in group.groups.values():
        yield from _variables(inner)


def _dtype(variable: Any) -> np.dtype[Any]:
    if not isinstance(variable.datatype, np.dtype):
        return np.dtype(object)
    if _calendar(variable):
        return _DATES
    if variable.dtype.kind in "ui" and variable.dtype.itemsize > 1:  # It may have unwritten values.
        return np.dtype(np.float64)
    return decoded_dtype(variable.dtype, vars(variable))


def _calendar(variable: Any) -> tuple[float, np.datetime64, np.timedelta64] | None:
    """Returns a number, its date and the unit, for units such as "days since 2000-01-01"."""
    import netCDF4

    units, calendar = str(getattr(variable, "units", "")), getattr(variable, "calendar", "standard")
    if " since " not in units or not variable.size:
        return None
    # A model's calendar, such as one of 360 days, has no real dates. Its times stay numbers.
    with contextlib.suppress(ValueError):
        number = math.floor(variable[:].min())
        dates: Any = netCDF4.num2date([number, number + 1], units, calendar)
        first, second = (date.change_calendar("proleptic_gregorian") for date in dates)
        return number, np.datetime64(first.isoformat(), "us"), np.timedelta64(second - first, "us")
    return None


def _filled(values: np.ndarray) -> np.ndarray:
    return np.ma.filled(values.astype(np.result_type(values, np.float32), copy=False), np.nan)
