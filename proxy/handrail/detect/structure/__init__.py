"""Reads files, tables and commands far enough to know the label of each value, and judges the two together."""
