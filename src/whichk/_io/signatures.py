"""Names often mislead, so a format is told by how the content starts. Anything else is delimited text."""

import re
from typing import Any

from whichk._errors import DataError

_BOM = rb"(?:\xef\xbb\xbf)?"
_HDF5 = rb"\x89HDF\r\n"
_READ = {
    "npy": rb"\x93NUMPY",
    "parquet": rb"PAR1",
    "arrow": rb"ARROW1|\xff\xff\xff\xff",
    "h5ad": _HDF5 + rb"(?s:.{,65536}?)anndata",
    "mtx": rb"%%MatrixMarket",
    # These five are named as in pyreadstat.
    "sav": rb"\$FL[23]",
    "por": rb"(?s).{,200}SPSS PORT FILE|.{456,480}SPSSPORT",
    "dta": rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01",
    "sas7bdat": rb"\0{12}\xc2\xea\x81\x60",
    "xport": rb"HEADER RECORD\*{7}LIB",
    # After any comments or a code fence: an object's first key, or an array of objects, arrays or numbers.
    "json": _BOM + rb'(?:\s*(?://|```|#)[^\n]*\n)*+\s*(?:\{\s*"|\[\s*[{\[]|\[[-0-9., eE]+\]\s*\n)',
    "arff": rb"(?i)" + _BOM + rb"(?:[ \t\r]*(?:%[^\n]*)?\n)*+\s*@relation\b",
    "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
}
_EXPORT = "Export the table as CSV or Parquet"
_LOAD = "Load it with {}, and give find_k the table or save that as CSV or Parquet"
# What each is, and what to do.
_REFUSED = {
    rb"(?i)\s*(?:<!doctype|<html|<\?xml|<table|%PDF|version https://git-lfs)": (
        "a web page, a document or a placeholder",
        "Download the raw file, or open it in a spreadsheet and save it as CSV",
    ),
    rb"RD[XAB][23]\n|[XB]\n(?:\0\0\0[\x02\x03]|[\x02\x03]\0\0\0)|A\n[23]\n[0-9]{6}\n[0-9]{6}\n": (
        "R data (.rds or .RData)",
        "In R, save the table with write.csv, or cells as .h5ad",
    ),
    _HDF5: (
        "HDF5 but not AnnData (perhaps loom, or 10x's .h5)",
        _LOAD.format("anndata.io.read_loom, scanpy.read_10x_h5, pandas.read_hdf or h5py"),
    ),
    rb"MATLAB [57]\.. MAT": ("a MATLAB file (.mat)", _LOAD.format("scipy.io.loadmat")),
    rb"CDF[\x01\x02\x05]": ("a netCDF file", _LOAD.format("xarray")),
    rb"(?s)PK\x03\x04.{26}\w+\.npy": (
        "a NumPy archive (.npz)",
        _LOAD.format("numpy.load or scipy.sparse.load_npz"),
    ),
    rb"\x80[\x02-\x05]": ("a Python pickle", _LOAD.format("pickle, if you trust it")),
    rb"SQLite format 3\0": ("an SQLite database", _EXPORT),
    rb"(?s).{8}DUCK..\0\0": ("a DuckDB database", _EXPORT),
    rb"\0\x01\0\0Standard (?:Jet|ACE)": ("an Access database", _EXPORT),
    rb"Obj\x01": ("an Avro file", _LOAD.format("polars.read_avro")),
    rb"(?s)ORC.{,1000}?[\0-\x08]": ("an ORC file", _LOAD.format("pandas.read_orc")),
    rb"\0{12}\xc2\xea\x81\x63": ("a SAS catalog", "Give the .sas7bdat file"),
    rb"\*\*COMPRESSED\*\*": ("a SAS CPORT file", "Restore it with PROC CIMPORT, and give the .sas7bdat file"),
    rb"FCS[23]\.[0-9] {4}": ("a flow cytometry file (FCS)", _EXPORT),
    rb"\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a|(?s:.{257})ustar[\0 ]": (
        "a zstd, 7z, RAR or tar archive",
        "Unpack it",
    ),
    rb"(?s)\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*|RIFF.{4}WEBP": (
        "an image",
        "To cluster its pixels, give an array with a row for each",
    ),
}


def format_of(name: str, data: Any) -> str:
    """Refuses a known format that is not read."""
    if name.lower().endswith(".h5ad") and re.match(_HDF5, data):
        return "h5ad"  # older ones do not say so inside
    kind = next((kind for kind, start in _READ.items() if re.match(start, data)), "delimited")
    if kind == "delimited":
        refuse_unread(name, data)
    return kind


def refuse_unread(name: str, data: Any) -> None:
    for start, (what, advice) in _REFUSED.items():
        if re.match(start, data):
            raise DataError(f"{name} is {what}, and cannot be read as a table. {advice}.")
