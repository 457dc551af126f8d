"""Latent variables as traits: their genetics, and their removal."""
