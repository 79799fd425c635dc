"""What every algorithm stands on: backends, checks, stacked linear algebra, whitening and the loop."""
