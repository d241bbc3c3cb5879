"""From a YAML file to a policy that is checked, compiled and kept up to date."""
