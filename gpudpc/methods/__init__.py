"""Each algorithm once, as array functions over an index and its backend."""
