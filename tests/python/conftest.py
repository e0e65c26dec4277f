"""Tests that need other programs: DuckDB, pyarrow and Spark. `.ci/run` installs them."""

import os
import shlex
import subprocess
from pathlib import Path

import pytest

RELEASE = Path(__file__).resolve().parents[2] / "target" / "release"


@pytest.fixture
def spilljoin(tmp_path, monkeypatch):
    """Runs the command in a fresh folder, checks its status, and returns its standard error."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    # These JVMs live for seconds, too short for the optimising compiler to pay.
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
    monkeypatch.setenv("PATH", f"{RELEASE}:{RELEASE / 'examples'}:{os.environ['PATH']}")

    def run(arguments, status=0):
        done = subprocess.run(
            ["spilljoin", *shlex.split(arguments)], capture_output=True, text=True, check=False
        )
        assert done.returncode == status, done.stderr
        return done.stderr

    return run
