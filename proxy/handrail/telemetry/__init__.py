"""One record for each request, and the metrics and log line that it feeds. None holds a user's text."""
