"""Speaker enrollment, scoring, calibration and diarization."""
