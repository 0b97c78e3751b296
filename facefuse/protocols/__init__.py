"""Who trains, who is in the gallery and who probes."""
