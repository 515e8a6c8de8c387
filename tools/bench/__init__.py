"""Times generated code beside other runtimes. docs/benchmarking.md gives the method."""

import os

# ONNX Runtime reads this as it is imported, in this process and in those that it starts.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# Otherwise NumPy starts a thread for each core, beside those that are timed.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
