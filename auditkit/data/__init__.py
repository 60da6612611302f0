"""What users bring: tables, labels, roles and models."""
