"""The parameter schema, recipes, environment variables and input limits."""
