"""Physical units for a shape's dimensions, which are measured in fractions of its longest side."""
