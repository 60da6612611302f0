"""Measurements of auditkit itself."""
