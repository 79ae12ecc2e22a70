"""The zip archive of a project, and the codecs that turn values into its JSON and arrays."""
