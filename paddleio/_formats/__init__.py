"""One module per format: a reader turns bytes into Contents, and a writer turns a Cargo into files."""
