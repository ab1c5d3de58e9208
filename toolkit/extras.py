"""Find out whether optional packages are installed, without importing them."""

from importlib.util import find_spec

from ..detector.errors import InputError


def missing_packages(*names: str) -> str | None:
    """Say which of these packages of the `train` extra are missing, and how to get them."""
    missing = " and ".join(name for name in names if find_spec(name) is None)
    remedy = "install nccr with its train extra, as pip install '.[train]' does in a clone"
    return f"{missing} cannot be found; {remedy}" if missing else None


def require_pyarrow() -> None:
    if problem := missing_packages("pyarrow"):
        raise InputError(f"Parquet, Arrow and data frames are read with pyarrow: {problem}")
