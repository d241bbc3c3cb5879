"""Lets a Chat client use an Anthropic upstream. It sits below the stages, which see Chat on both sides."""
