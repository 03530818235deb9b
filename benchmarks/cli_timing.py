"""Time the command line as whole processes: `--help`, a cold edit, and a batch of 20 chairs by 20 prompts. Linux only.

python benchmarks/cli_timing.py
"""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ladis_core.batch import REPORT_FILE_NAME
from ladis_core.evaluation.speed.benchmark import DEFAULT_VERTEX_COUNT, save_mesh
from ladis_core.evaluation.speed.meshes import generate_armchairs, subdivide_to_vertex_count

PROMPTS = (
    *("thinner legs", "thicker legs", "longer legs", "shorter legs", "splay the legs"),
    *("wider seat", "narrower seat", "deeper seat", "shallower seat", "thicker seat"),
    *("taller back", "lower back", "recline the back", "wider back", "thicker back"),
    *("higher arms", "lower arms", "thicker arms", "longer legs and a wider seat", "seat 3 cm higher"),
)
# A child's peak resident memory starts at its parent's, so a minimal interpreter launches the command.
_LAUNCHER_SOURCE = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(os.waitstatus_to_exitcode(status), time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""


class ProcessUsage(NamedTuple):
    """The resources that one run of a command used."""

    wall_seconds: float
    cpu_seconds: float
    peak_megabytes: float


def main() -> None:
    """Generate the input files, and print the timings."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--chairs", type=int, default=20)
    parser.add_argument("--vertices", type=int, default=DEFAULT_VERTEX_COUNT)
    parser.add_argument("--runs", type=int, default=5, help="repetitions of --help and of the single edit")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        input_directory = Path(temporary_directory, "chairs")
        input_directory.mkdir()
        input_paths = [
            save_mesh(subdivide_to_vertex_count(chair, arguments.vertices), input_directory / f"{index}.glb")
            for index, chair in enumerate(islice(generate_armchairs(), arguments.chairs))
        ]
        print_timings("ladis --help", [time_command("--help") for _ in range(arguments.runs)])
        edit_arguments = (PROMPTS[0], "-o", Path(temporary_directory, "out.glb"), "--overwrite")
        edit_usages = [time_command("edit", path, *edit_arguments) for path in input_paths[: arguments.runs]]
        print_timings("ladis edit", edit_usages)
        for worker_count in sorted({1, len(os.sched_getaffinity(0))}):
            time_batch(input_directory, Path(temporary_directory, f"workers-{worker_count}"), worker_count)


def time_batch(input_directory: Path, output_directory: Path, worker_count: int) -> None:
    """Apply each of `PROMPTS` to each mesh in `input_directory`, and print the throughput."""
    options = [*(f"--prompt={prompt}" for prompt in PROMPTS), f"--workers={worker_count}"]
    usage = time_command("batch", input_directory, "--out", output_directory, *options, may_fail=True)
    with (output_directory / REPORT_FILE_NAME).open(encoding="utf-8-sig") as file:
        statuses = [row["status"] for row in csv.DictReader(file)]
    done_count = statuses.count("done")
    print(
        f"ladis batch --workers {worker_count}: {done_count} of {len(statuses)} in {usage.wall_seconds:.1f} s "
        f"({usage.cpu_seconds:.1f} s of CPU), {done_count / usage.wall_seconds:.1f} finished edits a second"
    )


def print_timings(label: str, usages: list[ProcessUsage]) -> None:
    """Print the median and 95th percentile time, and the peak memory, of `usages`."""
    wall_seconds, cpu_seconds, peak_megabytes = np.array(usages).T
    print(
        f"{label}: median {np.median(wall_seconds):.2f} s ({np.median(cpu_seconds):.2f} s of CPU), "
        f"95th percentile {np.percentile(wall_seconds, 95):.2f} s, peak {peak_megabytes.max():.0f} MB"
    )


def time_command(*arguments: str | Path, may_fail: bool = False) -> ProcessUsage:
    """Run `ladis` with `arguments`. A nonzero exit status ends the benchmark, unless `may_fail` is set."""
    command = [sys.executable, "-S", "-c", _LAUNCHER_SOURCE, Path(sys.executable).with_name("ladis"), *arguments]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    exit_status, wall_seconds, cpu_seconds, peak_kilobytes = map(float, output.splitlines()[-1].split())
    if exit_status and not may_fail:
        raise SystemExit(f"ladis {arguments[0]} exited with status {exit_status:.0f}.")
    return ProcessUsage(wall_seconds, cpu_seconds, peak_kilobytes / 1024)


if __name__ == "__main__":
    main()
