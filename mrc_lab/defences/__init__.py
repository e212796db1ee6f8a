"""Defences. Each turns a reader into a reader, which is scored and attacked like any other."""
