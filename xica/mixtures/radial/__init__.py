"""The Radial Basis Boltzmann Machine: its fit, its annealing path and the bias of its likelihood."""
