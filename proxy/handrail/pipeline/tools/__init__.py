"""Tool calls: the chain that judges each one, and the loop that asks the model again."""
