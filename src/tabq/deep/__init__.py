"""The Deep Q-Network. Only `updates.py` imports PyTorch: a saved run acts without it."""
