"""The stages of `ladis train`."""
