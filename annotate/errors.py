class InputError(ValueError):
    """Bad input or usage. The command line prints the message alone and exits with 2."""
