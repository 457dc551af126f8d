"""Maps of co-expressed genes, and their gates."""
