"""Runs a command, and prints its seconds and peak bytes of memory.

Linux starts a child's peak at its parent's, so the parent must be a process as small as this one.
"""

import resource
import subprocess
import sys
import time

if __name__ == "__main__":
    start = time.perf_counter()
    status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
    print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
    sys.exit(f"killed by signal {-status}" if status < 0 else status)
