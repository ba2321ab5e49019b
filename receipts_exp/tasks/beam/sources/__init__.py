"""Where BEAM conversations are stored: one module for each kind of file, each yielding `Record`s."""
