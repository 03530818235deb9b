"""The part library and its retrieval networks. The entry point is `part_library.py`."""
