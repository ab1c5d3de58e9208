"""Write the golden bundle of a table: `python -m tests.golden.make_table`."""

import sys
import tempfile
from pathlib import Path

import pandas as pd

import nccr
from nccr.detector.bundle.archive import FORMAT_VERSION
from tests.support.payments import column_model, payments, with_wrong_fees


def main():
    path = Path(__file__).with_name(f"format-{FORMAT_VERSION}-table.nccr")
    if path.exists():
        sys.exit(f"{path} exists, and a golden bundle never changes")
    with tempfile.TemporaryDirectory() as folder:
        (model := Path(folder, "model.onnx")).write_bytes(column_model())
        detector = nccr.fit(model, payments(2400), seed=0)
    detector.save(path)
    rows = pd.concat([payments(20, seed=1), with_wrong_fees(payments(10, seed=2))])
    result = detector.check(rows)
    verdicts = {"p_value": result.p_value, "columns": list(map(" ".join, result.columns))}
    rows.assign(**verdicts).to_csv(path.with_suffix(".csv"), index=False)


if __name__ == "__main__":
    main()
