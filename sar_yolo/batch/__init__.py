"""Many scenes in one run: in this process, in others or on a cluster, and into an archive. No torch."""
