"""Images and their masks, from files, folders and arrays."""
