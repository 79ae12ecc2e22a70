"""Group x group tests, a family of their own within the evidence test. docs/methods.md describes them."""
