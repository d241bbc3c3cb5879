"""The path of a call through the stages, and everything that a stage works with."""
