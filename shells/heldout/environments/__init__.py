"""Where a run happens: a folder, a folder with its task's files, or the container of a Harbor task."""
