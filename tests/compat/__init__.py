"""What later releases must keep working. README.md explains."""
