"""The parts of `make bench`. Each has a `measure` that prints a table, under its docstring."""
