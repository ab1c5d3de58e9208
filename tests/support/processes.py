"""Run the real command line."""

import subprocess
import sys

# Stands in for a plain install. scripts/test-install makes a real one.
WITHOUT_TRAIN_EXTRA = """
import importlib.util, sys

class Absent:
    def find_spec(self, name, path=None, target=None):
        if name in ("torch", "foolbox", "mlxtend"):
            raise ModuleNotFoundError(name)

sys.meta_path.insert(0, Absent())
real = importlib.util.find_spec
importlib.util.find_spec = lambda n: None if n in ("torch", "foolbox", "mlxtend") else real(n)
"""


def nccr_command(*arguments, prelude=""):
    program = f"{prelude}\nfrom nccr.cli import main\nmain()"
    return [sys.executable, "-c", program, *map(str, arguments)]


def run_nccr(*arguments, status=0, prelude=""):
    done = subprocess.run(
        nccr_command(*arguments, prelude=prelude), capture_output=True, text=True, timeout=600
    )
    assert done.returncode == status, done.stderr
    assert ("Traceback" in done.stderr) == (status == 3), done.stderr
    return done
