"""Signatures that predict time to an event."""
