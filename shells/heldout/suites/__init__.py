"""Reading suites from disk, in each format."""
