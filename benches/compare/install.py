"""Installs the peers and builds this project's programs, all under the work folder or `target`."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
CONDA_PACKAGES = ["xsv=0.13.0", "qsv=14.0.0", "miller=6.21.0", "zstd", "time"]


def enter_environment(work: Path) -> None:
    """Starts this program again inside the peers' environment, unless it is there already."""
    venv, conda = work / "venv", work / "conda"
    if Path(sys.prefix).resolve() == venv.resolve():
        return
    python, requirements = venv / "bin/python", HERE / "requirements.txt"
    installed = venv / requirements.name
    if not installed.exists() or installed.read_text() != requirements.read_text():
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "-r", requirements], check=True)
        shutil.copy(requirements, installed)
    if shutil.which("micromamba") and not (conda / "bin/mlr").exists():
        create = ["micromamba", "create", "--yes", "--quiet", "--prefix", str(conda), "-c", "conda-forge"]
        if subprocess.run([*create, *CONDA_PACKAGES], check=False).returncode:
            print("going on without xsv, qsv and Miller", file=sys.stderr)
    os.environ["PATH"] = os.pathsep.join([str(venv / "bin"), os.environ["PATH"], str(conda / "bin")])
    os.environ["PYSPARK_PYTHON"] = str(python)
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    os.execv(python, [str(python), *sys.argv])


def build(kind: str, name: str) -> Path:
    """Builds a `bin` or an `example` for release, and returns its path."""
    command = ["cargo", "build", "--release", f"--{kind}", name, "--message-format=json-render-diagnostics"]
    messages = subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout.splitlines()
    paths = [json.loads(message).get("executable") for message in messages]
    return next(Path(path) for path in paths if path and Path(path).name == name)
