"""Install outside the checkout, from a wheel and from a git URL, and run the demo and any tests named.

Usage: ./run python scripts/check_installs.py [PYTEST_ARGUMENT...]
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT, UV = Path(__file__).resolve().parents[1], os.environ["UV"]

with tempfile.TemporaryDirectory() as scratch:
    subprocess.run([UV, "build", "--quiet", "--wheel", "--out-dir", scratch, ROOT], check=True)
    for name, source in {"wheel": next(Path(scratch).glob("*.whl")), "git": f"git+{ROOT.as_uri()}"}.items():
        subprocess.run([UV, "venv", "--quiet", "--python", sys.executable, name], cwd=scratch, check=True)
        subprocess.run([UV, "pip", "install", "--quiet", "--python", name, source], cwd=scratch, check=True)
        subprocess.run(
            [f"{name}/bin/unplait", "demo", "-o", f"{name}-demo"],
            cwd=scratch,
            check=True,
            capture_output=True,
        )
        if "INTERFERON" not in Path(scratch, f"{name}-demo", "report.html").read_text(encoding="utf-8"):
            sys.exit(f"Installed from {name}, the demo finds no interferon LV.")
        print(f"Installed from {name}, the demo runs.", flush=True)
        if tests := sys.argv[1:]:
            python = Path(scratch, name, "bin", "python")
            subprocess.run(
                [UV, "pip", "install", "--quiet", "--python", python, "--group", "test"], cwd=ROOT, check=True
            )
            subprocess.run([python, "-m", "pytest", "-q", *tests], cwd=ROOT, check=True)
