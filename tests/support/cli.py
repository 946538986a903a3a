import csv
import subprocess
import sys


def run_cli(*arguments, **options):
    command = [sys.executable, "-m", "eyeline_app", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


def read_csv_rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))
