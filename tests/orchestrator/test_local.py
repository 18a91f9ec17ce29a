"""The process pool."""

import subprocess
import sys

_GROWN_PROCESS = """
import time
from joblib.externals.loky import ProcessPoolExecutor
import scenedex.dispatch.local

def shrink_the_allowance():
    from joblib.externals.loky import process_executor
    process_executor._MAX_MEMORY_LEAK_SIZE, process_executor._MEMORY_LEAK_CHECK_DELAY = -2**40, 0

def process():
    import os
    time.sleep(0.05)
    return os.getpid()

with ProcessPoolExecutor(1, initializer=shrink_the_allowance) as pool:
    print(len({each.result() for each in [pool.submit(process) for _ in range(3)]}))
"""


def test_a_process_that_has_grown_is_replaced_in_silence():
    ran = subprocess.run([sys.executable, "-c", _GROWN_PROCESS], capture_output=True, text=True, check=True, timeout=60)
    assert (ran.stdout, ran.stderr) == ("2\n", "")
