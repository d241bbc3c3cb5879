"""Tools that Handrail itself offers and runs."""
