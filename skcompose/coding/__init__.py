"""Dictionaries, the equations of the two papers, and exemplar matching. No module here runs a network."""
