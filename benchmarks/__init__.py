"""Side-by-side measurements of mnilib against the best plain alternatives."""
