"""Detection on real tables, beside Isolation Forest and the model's own confidence."""
