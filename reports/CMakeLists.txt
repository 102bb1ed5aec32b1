set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page.css page.js)
file(READ page.css style)
file(READ page.js script)
file(CONFIGURE OUTPUT page_assets.inc @ONLY CONTENT [[
constexpr std::string_view kStyle = R"asset(@style@)asset";
constexpr std::string_view kScript = R"asset(@script@)asset";
]])

gemmgate_library(reports
  SOURCES
    failure_pattern.cpp folder.cpp history.cpp html.cpp html_pictures.cpp json.cpp junit.cpp
    markdown.cpp markup.cpp merge.cpp progress.cpp summary.cpp table.cpp terminal.cpp trends.cpp tables.cpp
  PUBLIC gemmgate_harness
  PRIVATE gemmgate::json)
target_include_directories(gemmgate_reports PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
