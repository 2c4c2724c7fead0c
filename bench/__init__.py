"""Times Calve beside its peers on TPC-H lineitem, checking every result."""
