"""Statistical routines that the methods share. They `import scipy` alone, which loads a subpackage on first use."""
