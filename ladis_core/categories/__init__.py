"""What distinguishes one kind of furniture from another: a schema, and one directory for each category."""
