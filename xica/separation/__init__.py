"""ICA, IVA and ILRMA: update rules and source models, on one engine."""
