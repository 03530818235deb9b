"""`ladis bench`: the wall time and the peak memory of each feature and stage."""
