"""Filters and judges what users, tools and models say."""
