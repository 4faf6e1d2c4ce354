"""The Deep Q-Network. Only learning needs PyTorch: a saved run opens and acts without it."""
