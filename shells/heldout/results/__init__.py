"""Results on disk: our own folders, and what other runners wrote."""
