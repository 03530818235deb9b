"""The engine process that serves the add-on's requests."""
