"""Arrays in, arrays out: kernels, the solver, estimators, thresholds and error rates."""
