"""Other gateways, measured in the same run as Handrail. Each module sets one up with the closest guards it has."""
