"""The types that every verb shares: Study, Design, Features, Reference and Featurizer."""
