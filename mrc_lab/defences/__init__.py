"""The guard: a defence that needs no training, and comes with a proof."""
