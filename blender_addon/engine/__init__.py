"""Installation of the engine's environment, and communication with the engine process."""
