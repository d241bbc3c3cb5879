"""Wire formats. They say where text sits and patch it in place; they do no I/O and rebuild no body."""
