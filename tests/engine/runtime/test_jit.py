import os
import subprocess
import sys

SCRIPT = """
import numpy as np
from engine.segment.union_find import find_root
find_root(np.zeros(1, np.int32), 0)
"""


def test_kernels_run_where_no_cache_can_be_kept(tmp_path):
    (tmp_path / "file").touch()
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "file" / "cache")}
    script = SCRIPT + "assert find_root.stats.cache_path is None"
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)


def test_a_terminal_is_told_of_compiling_which_happens_once(tmp_path):
    screen, terminal = os.openpty()
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    for _ in range(2):
        subprocess.run([sys.executable, "-c", SCRIPT], env=environment, stderr=terminal, check=True)
    shown = os.read(screen, 1000).decode()
    os.close(screen), os.close(terminal)
    assert shown.split("\r\x1b[K") == ["", "Compiling kernel 1, this once only: find_root", ""]
