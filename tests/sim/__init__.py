"""Random histories of a table, checked against a plain model of its rows. See README.md."""
