"""The model file: arrays and JSON in HDF5, with checksums and without code."""

from collections.abc import Mapping
from io import BytesIO
from pathlib import Path

import h5py
from h5py import h5f, h5fd, h5g, h5p

from scenetree.errors import DataError
from scenetree.inference import format_v1, format_v2
from scenetree.inference.artifact import ModelArtifact
from scenetree.storage import hdf5
from scenetree.storage.files import write_atomically

FORMAT_VERSION = format_v2.FORMAT_VERSION
DECODERS = {1: format_v1.decode_artifact, 2: format_v2.decode_artifact}


def write_model(path: Path, artifact: ModelArtifact) -> None:
    """Write `artifact` in the current format. Equal artifacts give equal bytes."""
    state = format_v2.encode_artifact(artifact)
    # Since version 1.10, HDF5 checksums its metadata. Fletcher checksums cover the data.
    access = h5p.create(h5p.FILE_ACCESS)
    access.set_libver_bounds(h5f.LIBVER_V110, h5f.LIBVER_V110)
    access.set_fileobj_driver(h5fd.fileobj_driver, buffer := BytesIO())  # HDF5 crashes on a full disk
    with h5py.File(h5f.create(b"model", fcpl=_create_properties(h5p.FILE_CREATE), fapl=access)) as file:
        file.attrs["format_version"] = FORMAT_VERSION
        _create_groups(file.id, state)
        hdf5.write_group(file, state, compression="gzip", compression_opts=1, fletcher32=True)
    with write_atomically(path) as temporary:
        temporary.write_bytes(buffer.getbuffer())


def read_model(path: Path) -> ModelArtifact:
    """Read a model file of any released format version.

    Raises:
        DataError: The file is missing, empty, corrupt, or of a newer format version.
    """
    if not path.is_file():
        raise DataError(f"model file {path} does not exist")
    try:
        with hdf5.open_file(path) as file:
            if not len(file):
                raise DataError(
                    f"{path} holds no model: set package.enabled to true, and enable a system whose weight "
                    "in `ensemble` is positive"
                )
            if (version := int(file.attrs["format_version"])) > FORMAT_VERSION:
                raise DataError(
                    f"{path} has format version {version}, and this scenetree reads up to {FORMAT_VERSION}: "
                    "upgrade scenetree"
                )
            return DECODERS[version](hdf5.read_node(file))
    except PermissionError:
        raise
    except (OSError, KeyError, ValueError, TypeError, RuntimeError, AttributeError) as error:
        raise DataError(
            f"{path} is damaged, or is not a scenetree model: copy it again, or run `dvc checkout`"
        ) from error


def _create_groups(parent: h5g.GroupID, state: hdf5.State) -> None:
    for name, value in state.items():
        if isinstance(value, Mapping):
            _create_groups(
                h5g.create(parent, name.encode(), gcpl=_create_properties(h5p.GROUP_CREATE)), value
            )


def _create_properties(property_class: h5p.PropClassID) -> h5p.PropOCID:
    """Return creation properties without timestamps, which HDF5 1.10 otherwise writes into each group."""
    properties = h5p.create(property_class)
    properties.set_obj_track_times(False)
    return properties
