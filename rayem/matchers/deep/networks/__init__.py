"""Networks, the training step and neural scoring. They need only NumPy, torch and transformers."""
