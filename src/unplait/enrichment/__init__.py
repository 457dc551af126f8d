"""Which known gene sets a list or a ranking of genes is rich in."""
