# The judge when none is chosen. It serves only a model at its own host; any other model judges itself.
defaults: [openai, _self_]
chosen_by: default
