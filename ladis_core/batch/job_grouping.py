"""Group the jobs that can share a search. The groups depend only on the table, so a resumed run has the same ones."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ladis_core.batch.jobs import BatchJob
from ladis_core.batch.resume_database import compute_files_digest
from ladis_core.files import open_mesh
from ladis_core.option_table import DETECTION_OPTIONS, STEPS

MAX_GROUP_JOB_COUNT = 32
MAX_GROUP_BYTES = 32_000_000  # of a group's outputs, which stay in memory until they are written


def group_jobs_by_file(jobs: Sequence[BatchJob]) -> dict[str, list[BatchJob]]:
    """Return `jobs` by the resolved path of their input."""
    jobs_by_path = defaultdict(list)
    for job in jobs:
        jobs_by_path[os.path.realpath(job.path)].append(job)
    return dict(jobs_by_path)


def get_max_file_size(paths: Iterable[str]) -> int:
    """Return the size in bytes of the largest accessible file of `paths`, or 0 if there is none."""
    sizes = [0]
    for path in paths:
        with suppress(OSError):
            sizes.append(Path(path).stat().st_size)
    return max(sizes)


def fingerprint_input(path: Path) -> tuple[str, int]:
    """Return the digest and the total size in bytes of the mesh file `path` and the files that it references."""
    document = open_mesh(path)
    paths = [path, *(document.file.references if document.file else ())]
    return compute_files_digest(paths), sum(file_path.stat().st_size for file_path in paths if file_path.is_file())


def split_job_groups(jobs: Sequence[BatchJob], input_size: int) -> Iterator[list[BatchJob]]:
    """Split the `jobs` of one input of `input_size` bytes into groups of bounded size with equal shared options."""
    max_job_count = max(1, min(MAX_GROUP_JOB_COUNT, MAX_GROUP_BYTES // input_size))
    jobs_by_options = defaultdict(list)
    for job in jobs:
        jobs_by_options[repr(get_shared_options(job))].append(job)
    for _, matching_jobs in sorted(jobs_by_options.items()):
        for start in range(0, len(matching_jobs), max_job_count):
            yield matching_jobs[start : start + max_job_count]


def get_shared_options(job: BatchJob) -> dict[str, Any]:
    """Return the options of `job` that must be equal within a group."""
    names = (option.name for option in (*DETECTION_OPTIONS, STEPS))
    return {name: job.options[name] for name in names if name in job.options}
