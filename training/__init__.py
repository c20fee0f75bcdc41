"""The scripts that make skcompose's shipped weights. They are not part of the package."""
