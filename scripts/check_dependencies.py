"""Run the tests on the oldest dependencies that we declare, or on the newest that a Python can install.

Usage: ./run python scripts/check_dependencies.py oldest|newest PYTHON [PYTEST_OPTION...]
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT, UV = Path(__file__).resolve().parents[1], os.environ["UV"]
which, python, *options = sys.argv[1:]
resolution = {"oldest": "lowest-direct", "newest": "highest"}[which]

with tempfile.TemporaryDirectory() as environment:
    install = [UV, "pip", "install", "--quiet", "--python", environment]
    for command in (
        [UV, "venv", "--quiet", "--python", python, environment],
        [*install, "--resolution", resolution, "--editable", ".[dask]"],
        [*install, "--group", "test"],
    ):
        subprocess.run(command, cwd=ROOT, check=True)
    sys.exit(
        subprocess.run([Path(environment, "bin", "python"), "-m", "pytest", *options], cwd=ROOT).returncode
    )
