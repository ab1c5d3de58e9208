"""Test generators, at equal budgets."""
