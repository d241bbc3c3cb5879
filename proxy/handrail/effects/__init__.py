"""A tool call in, effects out, and the matchers and packs that judge them."""
