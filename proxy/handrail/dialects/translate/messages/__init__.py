"""Messages, to and from the intermediate form."""
