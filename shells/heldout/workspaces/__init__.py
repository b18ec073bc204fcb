"""The folders that runs work in: making them, filling them, and finding what was done to them."""
