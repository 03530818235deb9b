"""Run many edits from a table or a directory. torch is imported only if an edit remains to be run."""

from ladis_core.batch.jobs import BatchJob, read_jobs
from ladis_core.batch.runner import REPORT_FILE_NAME, BatchRunner

__all__ = ["REPORT_FILE_NAME", "BatchJob", "BatchRunner", "read_jobs"]
