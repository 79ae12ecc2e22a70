"""The synergy network and its feature modules."""
