"""One module for each kind of result, named after its `kind`, with a function `draw`."""
