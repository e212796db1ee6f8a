"""Training a reader, and retraining it against an attack. harden.py has Algorithm 1."""
