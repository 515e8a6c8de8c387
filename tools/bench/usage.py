"""Runs a command, and prints its seconds of CPU time and peak bytes of memory.

Linux starts a child's peak at its parent's, so the parent must be a process as small as this one.
"""

import resource
import subprocess
import sys

if __name__ == "__main__":
    status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)
    sys.exit(f"killed by signal {-status}" if status < 0 else status)
