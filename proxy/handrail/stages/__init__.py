"""One file for each stage. `registry` lists them."""
