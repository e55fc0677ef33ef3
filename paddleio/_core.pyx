# cython: language_level=3, boundscheck=False, wraparound=False, auto_pickle=False, freethreading_compatible=True
# cython: binding=False, embedsignature.format=clinic
"""The bridge to csrc/: it borrows buffers, makes arrays, drops the GIL and turns a status into an exception."""

cimport cython
cimport numpy as cnp
from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_FillInfo, PyBuffer_Release, PyObject_GetBuffer
from cpython.bytes cimport PyBytes_AsString, PyBytes_FromStringAndSize
from cpython.exc cimport PyErr_CheckSignals, PyErr_Clear
from cpython.object cimport PyObject_GetItem, PyObject_Hash
from cpython.ref cimport Py_INCREF
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free, malloc, realloc
from libc.string cimport memcpy

import os
from itertools import islice

cnp.import_array()

include "_bindings/arrays.pxi"
include "_bindings/slabs.pxi"
include "_bindings/cpu.pxi"
include "_bindings/files.pxi"
include "_bindings/transfer.pxi"
include "_bindings/records.pxi"
include "_bindings/safetensors.pxi"
include "_bindings/pickles.pxi"
include "_bindings/nesting.pxi"
include "_bindings/quant8.pxi"
include "_bindings/protobuf.pxi"
