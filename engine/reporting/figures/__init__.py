"""Figure specifications, their builders and their export. Nothing here imports Qt."""
