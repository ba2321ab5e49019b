"""Questions about the user's own documents."""
