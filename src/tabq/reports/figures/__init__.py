"""Figures and films. Only this folder imports Matplotlib."""
