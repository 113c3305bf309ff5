"""Many input files, each with outputs of its own: names, resuming, and a cluster."""
