"""Each estimator's mathematics, as pure functions of factored designs."""
