"""What examines a model or a bundle: evaluation, inspection and the studies."""
