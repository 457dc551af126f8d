"""Statistical tests, on arrays."""

Z_95 = 1.959963984540054  # a 95% interval, in standard errors either side
