"""The public data sets: catalog, download and list files."""
