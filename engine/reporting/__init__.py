"""Results as text, tables and figure specifications."""
