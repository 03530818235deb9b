"""Analysis of a mesh: its separate objects, their poses, and the slots of their surface samples."""
