"""Reading and writing of Blender data. This package depends on neither the engine process nor the user interface."""
