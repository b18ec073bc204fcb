"""What heldout keeps for itself: attempts, transcripts and the cache."""
