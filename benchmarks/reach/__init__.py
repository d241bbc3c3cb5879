"""How much of what agents send the default policy hides, on sets made from a seed."""
