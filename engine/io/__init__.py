"""Reading and writing files. Importing the package does not load pandas."""
