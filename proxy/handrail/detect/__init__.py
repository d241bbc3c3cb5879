"""Detectors: text in, spans out."""
