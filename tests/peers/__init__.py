"""Drivers for Calve and for the engines that it is tested and timed against."""
