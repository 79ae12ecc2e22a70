"""Project files in the GUI: saving, prompting about unsaved work, and crash recovery."""
