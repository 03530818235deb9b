"""`ladis evaluate`: the paper's experiments on generated chairs. The entry point is `run.run_experiments`."""
