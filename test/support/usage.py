"""What a running process has used so far."""

import time
from pathlib import Path


def cpu_seconds(process):
    """Of all its threads. The number is the clock that clock_getcpuclockid(3) gives on Linux."""
    return time.clock_gettime(~process.pid << 3 | 2)


def peak_mib(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024
