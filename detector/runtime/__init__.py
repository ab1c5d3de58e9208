"""The only code that imports onnxruntime."""

import os

# Read when onnxruntime is imported, which this package's modules do after this line has run.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
