"""Test tools from npm: one folder each under tests/node, installed on first use."""

import fcntl
import subprocess
from pathlib import Path

import pytest

TOOLS = Path(__file__).parent / "node"


def node_tool(name, need):
    """The folder tests/node/NAME, with the packages of its package.json installed."""
    need("node")
    npm = need("npm")
    folder = TOOLS / name
    installed = folder / "node_modules" / ".installed-from"
    with (folder / "package.json").open() as manifest:
        fcntl.flock(manifest, fcntl.LOCK_EX)  # pytest-xdist's workers may all arrive at once
        wanted = manifest.read()
        if not installed.exists() or installed.read_text() != wanted:
            run = subprocess.run(
                [npm, "install", "--no-package-lock", "--ignore-scripts", "--no-audit", "--no-fund"],
                cwd=folder,
                capture_output=True,
                text=True,
            )
            if run.returncode:
                pytest.fail(f"npm install failed in {folder}:\n{run.stderr}")
            installed.write_text(wanted)
    return folder
