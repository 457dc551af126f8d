"""Classifiers that tell one disease from controls and from other diseases."""
