"""Keys, what they may do, and limits on guessing."""
