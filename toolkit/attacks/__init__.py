"""Adversarial attacks. Each works in unit space, where every input value spans 0..1."""
