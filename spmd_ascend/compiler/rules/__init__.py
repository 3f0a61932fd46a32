"""What the language forbids."""
