# Eigen picks its instructions at compile time, so the product is compiled once for each vector
# width, each time in a namespace of its own, and reference.cpp picks one at run time.
set(product_flags_baseline "")
set(product_flags_avx2 -mavx2 -mfma)
set(product_flags_avx512 -mavx512f -mavx512dq -mavx512vl -mfma)
set(widths baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND widths avx2 avx512)
endif()
foreach(width IN LISTS widths)
  add_library(gemmgate_product_${width} OBJECT product.cpp)
  target_link_libraries(gemmgate_product_${width} PRIVATE gemmgate_options gemmgate::eigen)
  target_compile_definitions(gemmgate_product_${width} PRIVATE
    Eigen=Eigen_${width} GEMMGATE_PRODUCT=product_${width} EIGEN_NO_DEBUG EIGEN_DONT_PARALLELIZE)
  target_compile_options(gemmgate_product_${width} PRIVATE ${product_flags_${width}})
  list(APPEND products $<TARGET_OBJECTS:gemmgate_product_${width}>)
endforeach()
# Fusing changes no result in this file.
set_source_files_properties(product.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)

# The built-in suites are ordinary suite files, compiled in.
set(built_in "")
foreach(suite smoke nightly huge)
  set(file ${CMAKE_CURRENT_SOURCE_DIR}/suites/${suite}.toml)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} text)
  string(APPEND built_in "{\"${suite}\", R\"toml(${text})toml\"},\n")
endforeach()
file(CONFIGURE OUTPUT built_in_suites.inc CONTENT "@built_in@" @ONLY)

file(GLOB patterns CONFIGURE_DEPENDS patterns/*.cpp)
file(GLOB importers CONFIGURE_DEPENDS importers/*.cpp)
gemmgate_library(generators
  SOURCES
    bias.cpp draw.cpp draw_experts.cpp fitting.cpp generate.cpp integer_route.cpp integers.cpp
    panel.cpp pattern.cpp quantize.cpp reference.cpp routings.cpp stretch_route.cpp
    sampling.cpp suite.cpp toml_file.cpp ${patterns} ${importers} ${products}
  PUBLIC gemmgate_vectors
  PRIVATE gemmgate::json gemmgate::toml Threads::Threads)
target_include_directories(gemmgate_generators PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
gemmgate_compile_by_folder(gemmgate_generators)
