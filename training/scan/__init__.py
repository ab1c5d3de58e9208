"""Find poison in a training set."""
