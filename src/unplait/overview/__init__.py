"""One study through all three lenses, and where they agree."""
