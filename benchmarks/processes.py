"""What a command costs, for the benchmarks that time whole processes. Needs Linux."""

import os
import subprocess


def measure(command, **environment):
    """The CPU seconds and the peak megabytes of running `command`, which must succeed."""
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=os.environ | environment)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000
