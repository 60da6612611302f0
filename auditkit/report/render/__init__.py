"""One renderer for each format of file."""
