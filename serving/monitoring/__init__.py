"""What is learned from the traffic as a whole, and the record that is kept of it."""
