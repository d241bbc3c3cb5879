"""What the stages that shorten a conversation share."""
