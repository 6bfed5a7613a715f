"""Numbers in, risk out. Scoring is plain arithmetic on data/; fitting/ needs the `fit` extra."""
