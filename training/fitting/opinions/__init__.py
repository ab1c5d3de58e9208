"""Make the second opinion: a frozen encoder for photographs, and otherwise a robust twin."""
