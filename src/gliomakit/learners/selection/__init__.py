"""Choosing features. Each function sees training patients only."""
