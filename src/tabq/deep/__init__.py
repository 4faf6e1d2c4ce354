"""The Deep Q-Network. Only `updates.py` imports PyTorch, so a saved run opens and acts without it."""
