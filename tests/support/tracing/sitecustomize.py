"""With this directory on PYTHONPATH, each process of a DVC stage logs the relative paths that it reads."""

import os
import sys
from pathlib import Path


def record_read(path):
    if isinstance(path, str | Path) and not Path(path).is_absolute():
        os.write(log, f"{os.environ['DVC_STAGE']} {path}\n".encode())


def audit_open(event, arguments):
    if event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR | os.O_DIRECTORY):
        record_read(arguments[0])


def open_hdf5(file, name, *arguments, **options):
    record_read(name)
    original_init(file, name, *arguments, **options)


if "DVC_STAGE" in os.environ:
    import h5py

    log = os.open(os.environ["READ_LOG"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    sys.addaudithook(audit_open)
    original_init, h5py.File.__init__ = h5py.File.__init__, open_hdf5  # HDF5 opens its files in C
