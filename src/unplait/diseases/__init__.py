"""What the studies of many diseases have in common, and what sets them apart."""
