"""Install the checkout into `.venv` from wheels. With `--dev`, add the development tools.

The syntax is that of Python 3.8, so that an unsupported interpreter reaches the version check.
"""

import hashlib
import os
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

MIN_PYTHON_VERSION = (3, 14)
CHECKOUT = Path(__file__).resolve().parents[1]
ENVIRONMENT = CHECKOUT / ".venv"
INTERPRETER = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
PYTHON_VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"


def ensure_environment() -> None:
    """Create `.venv`, replacing one that belongs to another Python version or has no pip."""
    if sys.version_info < MIN_PYTHON_VERSION:
        sys.exit(f"Python 3.14 or later is required, not {PYTHON_VERSION}; set PYTHON to one")
    probe = "import pip, sysconfig; print(sysconfig.get_python_version())"
    if INTERPRETER.exists():
        result = subprocess.run([INTERPRETER, "-c", probe], capture_output=True, text=True)
        if result.stdout.strip() == PYTHON_VERSION:
            return
    if not find_spec("ensurepip"):
        sys.exit(f"Python's ensurepip module is missing; install python{PYTHON_VERSION}-venv")
    command = [sys.executable, "-m", "venv", "--clear", str(ENVIRONMENT)]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        sys.exit(f"cannot create {ENVIRONMENT}: {describe_failure(result.stderr)}")


def describe_failure(error_output: str) -> str:
    """Reduce the standard error of pip or venv to the line that names the cause."""
    if re.search(r"NewConnectionError|ProxyError|SSLError|timed out", error_output):
        return "the package index cannot be reached"
    missing = re.search(
        r"No matching distribution found for (\S+)|no matching distributions .*:\s+(\S+)",
        error_output,
    )
    if missing:
        return f"{missing[1] or missing[2]} has no wheel for Python {PYTHON_VERSION} on this system"
    errors = re.findall(r"^error: (.+)", error_output, re.IGNORECASE | re.MULTILINE)
    return (errors or error_output.strip().splitlines()[-1:] or ["no error message"])[0]


def install_project(development: bool) -> None:
    """Run pip unless the same requirements are installed already."""
    requirements = b"".join(
        (CHECKOUT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt")
    )
    digest = hashlib.sha256(requirements).hexdigest()
    stamps = [ENVIRONMENT / name for name in ("installed", "installed-dev")[: 1 + development]]
    if stamps[-1].exists() and stamps[-1].read_text() == digest:
        return
    command = [str(INTERPRETER), "-m", "pip", "install", "--only-binary", ":all:"]
    command += ["--constraint", "constraints.txt", "--editable", ".[dev]" if development else "."]
    result = subprocess.run(command, cwd=CHECKOUT, stderr=subprocess.PIPE, text=True)
    if result.returncode:
        log_path = ENVIRONMENT / "install.log"
        log_path.write_text(result.stderr, "utf-8")
        sys.exit(f"cannot install: {describe_failure(result.stderr)} (see {log_path})")
    for stamp in stamps:
        stamp.write_text(digest)


if __name__ == "__main__":
    ensure_environment()
    install_project("--dev" in sys.argv[1:])
