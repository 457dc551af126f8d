"""Cell composition: fractions, signatures, residuals and cell-type-specific tests."""
