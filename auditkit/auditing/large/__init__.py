"""The audit of tables that stream."""
