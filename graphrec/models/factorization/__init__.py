"""Matrix factorisation, and the parts that the social models share with it."""
