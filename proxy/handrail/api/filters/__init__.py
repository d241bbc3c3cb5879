"""Functions from batch to batch, with which stages change a reply, streamed or whole."""
