set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page.css page.js)
file(READ page.css style)
file(READ page.js script)
file(CONFIGURE OUTPUT page_assets.inc @ONLY CONTENT [[
constexpr std::string_view kStyle = R"asset(@style@)asset";
constexpr std::string_view kScript = R"asset(@script@)asset";
]])

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
gemmgate_library(reports
  SOURCES ${sources}
  PUBLIC gemmgate_harness
  PRIVATE gemmgate::json)
target_include_directories(gemmgate_reports PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
gemmgate_compile_by_folder(gemmgate_reports)
target_compile_options(gemmgate_reports PRIVATE -O1)  # -O2 takes longer to compile than it saves
