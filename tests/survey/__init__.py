"""Measures the audit on random histories that Spark writes."""
