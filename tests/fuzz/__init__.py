"""Seeds for the fuzz targets, and the command that runs them."""
