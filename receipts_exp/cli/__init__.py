"""Arguments, Hydra, progress, printing and exit codes. OmegaConf objects go no further than here."""
