gemmgate_library(vectors
  SOURCES
    array_spec.cpp check_values.cpp checksums.cpp exactness.cpp experts.cpp format.cpp
    gguf_file.cpp number.cpp routing.cpp routing_layouts.cpp
    operand_file.cpp operands.cpp output_file.cpp parts.cpp problem.cpp profile.cpp safetensors.cpp
    saved_array.cpp saved_operand.cpp shape.cpp traits.cpp vector_reader.cpp vector_writer.cpp
    formats/fold.cpp formats/gguf.cpp formats/presets.cpp formats/rows.cpp formats/text.cpp
    formats/trellis.cpp formats/unquantized.cpp
    layouts/scales.cpp layouts/table.cpp layouts/tiles.cpp layouts/words.cpp
    hdf5/array.cpp hdf5/dataset.cpp hdf5/group.cpp hdf5/library.cpp hdf5/probe.cpp
  PUBLIC gemmgate_base
  PRIVATE gemmgate::hdf5 gemmgate::json)
gemmgate_compile_by_folder(gemmgate_vectors)
