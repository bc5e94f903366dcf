"""The neural models: architectures, model directories and inference engines."""
