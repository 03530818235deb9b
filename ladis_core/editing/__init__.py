"""Apply a parsed prompt to a scene: options, targets, the solver and its results."""
