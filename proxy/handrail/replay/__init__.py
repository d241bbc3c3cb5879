"""Runs recorded traffic through a candidate policy, offline."""
