"""The peak memory of reading each form of data at ten times the rows, and of refusing a file.

Linux only.
"""

import gzip
import io
import tarfile
import tempfile
import time
from collections.abc import Callable, Iterator
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from benchmarks.memory import peak_mib

PICTURES, TABLE_ROWS = 1_000, 100_000
GOLDEN = Path(__file__).parents[1] / "tests" / "golden"

_SIDE, _GROUP_ROWS, _MEBIBYTE = 128, 100, 2**20


def pictures(count: int) -> Iterator[bytes]:
    """Noise, so that each takes 48 KiB however it is packed."""
    rng = np.random.default_rng(0)
    for _ in range(count):
        file = io.BytesIO()
        Image.frombytes("RGB", (_SIDE, _SIDE), rng.bytes(3 * _SIDE**2)).save(file, "BMP")
        yield file.getvalue()


def write_arrow(path: Path, count: int) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    files, schema = pictures(count), pa.schema({"image": pa.binary(), "label": pa.int64()})
    opening = pq.ParquetWriter if path.suffix == ".parquet" else pa.ipc.new_stream
    with opening(str(path), schema) as writer:
        for _ in range(count // _GROUP_ROWS):
            rows = [{"image": next(files), "label": row % 10} for row in range(_GROUP_ROWS)]
            writer.write_table(pa.Table.from_pylist(rows, schema))


def write_tar(path: Path, count: int) -> None:
    with tarfile.open(path, "w:gz" if path.suffix == ".gz" else "w") as archive:
        for row, picture in enumerate(pictures(count)):
            for name, content in ((f"{row}.bmp", picture), (f"{row}.cls", b"%d" % (row % 10))):
                (member := tarfile.TarInfo(name)).size = len(content)
                archive.addfile(member, io.BytesIO(content))


def write_table(path: Path, count: int) -> None:
    import pandas as pd

    rows = pd.read_csv(GOLDEN / "table/format-4-table.csv", nrows=20).sample(count, replace=True)
    rows.to_csv(path, index=False) if path.suffix == ".csv" else rows.to_parquet(path, index=False)


def write_many_rows(path: Path, _: int) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    rows = pa.table({"image": pa.nulls(10**7, pa.binary())})
    pq.write_table(pa.concat_tables([rows] * 10), path)


def write_large_group(path: Path, _: int) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    rows = pa.table({"image": pa.array([bytes(_MEBIBYTE)] * 2200, pa.large_binary())})
    if path.suffix == ".parquet":
        pq.write_table(rows, path, compression="zstd", use_dictionary=False, write_batch_size=1)
    else:
        options = pa.ipc.IpcWriteOptions(compression="zstd")
        with pa.ipc.new_file(str(path), rows.schema, options=options) as writer:
            writer.write_table(rows)


def write_large_member(path: Path, _: int) -> None:
    (member := tarfile.TarInfo("a.png")).size = 2**10 * _MEBIBYTE
    zeros = gzip.compress(bytes(_MEBIBYTE))
    path.write_bytes(gzip.compress(member.tobuf()) + zeros * (2**10 + 1))


def write_long_line(path: Path, _: int) -> None:
    path.write_bytes(gzip.compress(b"1," * _MEBIBYTE) * 2**10)


Writer = Callable[[Path, int], None]

FORMS: dict[str, tuple[str, Writer, int]] = {
    "Pictures in Parquet": ("a.parquet", write_arrow, PICTURES),
    "Pictures in Arrow": ("a.arrow", write_arrow, PICTURES),
    "WebDataset": ("a.tar", write_tar, PICTURES),
    "WebDataset, gzipped": ("a.tar.gz", write_tar, PICTURES),
    "A table in CSV": ("table.csv", write_table, TABLE_ROWS),
    "A table in Parquet": ("table.parquet", write_table, TABLE_ROWS),
}
PAST_A_LIMIT: dict[str, tuple[str, Writer]] = {
    "Parquet with 100 million rows": ("a.parquet", write_many_rows),
    "Parquet with a row group of 2.1 GiB": ("a.parquet", write_large_group),
    "Arrow with a batch of 2.1 GiB": ("a.arrow", write_large_group),
    "A gzipped tar with a file of 1 GiB": ("a.tar.gz", write_large_member),
    "A gzipped CSV with a line of 2 GiB": ("a.csv.gz", write_long_line),
}


def check(pool: Any, path: Path, write: Writer, count: int, status: int = 0) -> tuple[float, ...]:
    """The file's size in MiB, and the seconds and the peak memory of `nccr check` on it."""
    pool.apply(write, [path, count])
    bundle = GOLDEN / ("table/format-4-table.nccr" if path.stem == "table" else "format-4.nccr")
    start = time.perf_counter()
    peak = peak_mib("check", bundle, path, "--threads=1", status=status)
    seconds, size = time.perf_counter() - start, path.stat().st_size / _MEBIBYTE
    path.unlink()
    return size, seconds, peak


def main() -> None:
    # Linux counts this process's memory towards its children's peaks, so another writes the files.
    with tempfile.TemporaryDirectory() as folder, get_context("spawn").Pool(1) as pool:
        print(
            "| Data | Rows | On disk, MiB | Seconds | Peak memory, MiB | Ratio |\n"
            + "|---" * 6
            + "|"
        )
        for form, (name, write, rows) in FORMS.items():
            few, many = (check(pool, Path(folder, name), write, n) for n in (rows, 10 * rows))
            pairs = " | ".join(
                f"{a:,.0f}; {b:,.0f}" for a, b in zip((rows, *few), (10 * rows, *many), strict=True)
            )
            print(f"| {form} | {pairs} | {many[2] / few[2]:.2f} |", flush=True)
        print("\n| Refused | On disk, MiB | Seconds | Peak memory, MiB |\n" + "|---" * 4 + "|")
        for form, (name, write) in PAST_A_LIMIT.items():
            size, seconds, peak = check(pool, Path(folder, name), write, 0, status=2)
            print(f"| {form} | {size:.1f} | {seconds:.1f} | {peak:.0f} |", flush=True)


if __name__ == "__main__":
    main()
