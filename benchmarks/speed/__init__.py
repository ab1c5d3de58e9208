"""What detection costs, beside its peers."""
