"""Training corpora and development sets: downloading, preparing and checking them."""
