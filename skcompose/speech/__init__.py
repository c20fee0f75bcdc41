"""Voice activity detection, speech and noise energies, and the noise estimate of a recording."""
