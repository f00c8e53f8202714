"""Seeded random generators and the assignment of groups to folds."""
