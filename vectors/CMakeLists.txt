gemmgate_library(vectors
  SOURCES
    checksums.cpp layouts.cpp number.cpp operand_file.cpp operands.cpp output_file.cpp profile.cpp
    safetensors.cpp saved_array.cpp shape.cpp traits.cpp vector_reader.cpp vector_writer.cpp
    weight_format.cpp
    formats/floats.cpp formats/int4.cpp formats/mxfp4.cpp formats/trellis.cpp
    hdf5/array.cpp hdf5/dataset.cpp hdf5/group.cpp hdf5/library.cpp hdf5/probe.cpp
  PUBLIC gemmgate_base
  PRIVATE gemmgate::hdf5 gemmgate::json)
