"""HDF5 files, atomic writes and ragged arrays."""
