"""Reading and checking recipes and vote settings."""
