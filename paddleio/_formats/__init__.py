"""One module per format: a reader turns bytes into Contents, and a writer turns them into files."""
