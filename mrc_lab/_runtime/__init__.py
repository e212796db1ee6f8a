"""Plumbing: files, locks, the cache, checkpoints, settings, processes and hardware."""
