"""Measure the memory of a long batch, and check that a killed and resumed batch writes identical files. Linux only.

python benchmarks/batch.py examples/chair.glb
"""

import argparse
import csv
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from ladis_core.batch.resume_database import DATABASE_FILE_NAME, compute_files_digest
from ladis_core.files import open_mesh

PROMPTS = ("thinner legs", "longer legs", "wider seat", "taller back", "thicker seat")
EDITS_PER_FILE = 100  # Each file is the chair at another scale, so that the engine must encode it again.
MEMORY_READING_COUNT = 10
POLL_SECONDS = 0.25


def main() -> None:
    """Run the benchmark. Exit with status 1 if the resumed batch differs from the uninterrupted one."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("chair", type=Path)
    parser.add_argument("--edits", type=int, default=1000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        table_path = write_job_table(arguments.chair, arguments.edits, Path(temporary_directory))
        uninterrupted_directory = Path(temporary_directory, "uninterrupted")
        resumed_directory = Path(temporary_directory, "resumed")

        print_memory_readings(run_batch(table_path, uninterrupted_directory), arguments.edits)
        killed_count = max(run_batch(table_path, resumed_directory, kill_after_count=arguments.edits // 2))
        run_batch(table_path, resumed_directory)
        expected_digests = compute_output_digests(uninterrupted_directory)
        actual_digests = compute_output_digests(resumed_directory)
    difference_count = len({name for name, _ in expected_digests.items() ^ actual_digests.items()})
    print(f"Killed after {killed_count} edits and resumed: {difference_count} of {len(expected_digests)} files differ.")
    raise SystemExit(bool(difference_count))


def write_job_table(chair_path: Path, edit_count: int, directory: Path) -> Path:
    """Write a table of `edit_count` distinct jobs and its input files to `directory`. Return the table's path."""
    document = open_mesh(chair_path)
    table_path = directory / "jobs.csv"
    with table_path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["file", "prompt", "strength"])
        for row_index in range(edit_count):
            mesh_path = directory / f"chair{row_index // EDITS_PER_FILE}.glb"
            if not mesh_path.exists():
                document.save(document.surface.vertices * (1 + row_index / edit_count / 10), mesh_path)
            strength = 0.8 + row_index % EDITS_PER_FILE / 250
            writer.writerow([mesh_path.name, PROMPTS[row_index % len(PROMPTS)], strength])
    return table_path


def run_batch(table_path: Path, output_directory: Path, kill_after_count: int | None = None) -> dict[int, float]:
    """Run `ladis batch`, and send it SIGKILL once it has written `kill_after_count` results, if that is given.

    Returns:
        The peak resident megabytes of the process and its workers, keyed by the number of results written.
    """
    executable = Path(sys.executable).with_name("ladis")
    command = [executable, "batch", table_path, "--out", output_directory, "--steps", "2", "--device", "cpu"]
    megabytes_by_count: dict[int, float] = {}
    with subprocess.Popen([str(argument) for argument in command]) as process:
        while process.poll() is None:
            result_count = len(list(output_directory.glob("*.glb")))
            megabytes = read_resident_megabytes(process.pid)
            megabytes_by_count[result_count] = max(megabytes_by_count.get(result_count, 0), megabytes)
            if kill_after_count and result_count >= kill_after_count:
                process.kill()
                return megabytes_by_count
            time.sleep(POLL_SECONDS)
    if process.returncode:
        raise SystemExit(f"ladis batch exited with status {process.returncode}.")
    return megabytes_by_count


def print_memory_readings(megabytes_by_count: dict[int, float], edit_count: int) -> None:
    """Print the readings from `run_batch` that are nearest to equal divisions of `edit_count`."""
    for reading_number in range(1, MEMORY_READING_COUNT + 1):
        target_count = reading_number * edit_count / MEMORY_READING_COUNT
        nearest_count = min(megabytes_by_count, key=lambda count: abs(count - target_count))
        print(f"after {nearest_count:5} edits: {megabytes_by_count[nearest_count]:.0f} MB")


def compute_output_digests(directory: Path) -> dict[str, str]:
    """Compute the digest of each file in `directory` except the resume database, keyed by file name."""
    return {path.name: compute_files_digest([path]) for path in directory.iterdir() if path.name != DATABASE_FILE_NAME}


def read_resident_megabytes(pid: int) -> float:
    """Read the total resident memory of process `pid` and its descendants. A process that has exited counts as 0."""
    try:
        match = re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
        child_pids = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except OSError:
        return 0
    megabytes = int(match[1]) / 1024 if match else 0
    return megabytes + sum(read_resident_megabytes(int(child_pid)) for child_pid in child_pids)


if __name__ == "__main__":
    main()
