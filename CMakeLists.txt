cmake_minimum_required(VERSION 3.20...3.28 FATAL_ERROR)

project(GliomaKit)

# Whoever publishes the extension fills in these three: see docs/developing.md.
set(EXTENSION_HOMEPAGE "")
set(EXTENSION_ICONURL "")
set(EXTENSION_SCREENSHOTURLS "")

# For one build, they can follow from the address of the repository's page on GitHub.
set(GLIOMAKIT_HOMEPAGE "" CACHE STRING "The repository's page, https://github.com/OWNER/NAME")
if(GLIOMAKIT_HOMEPAGE)
  string(REPLACE "github.com" "raw.githubusercontent.com" _raw "${GLIOMAKIT_HOMEPAGE}/main/Resources")
  set(EXTENSION_HOMEPAGE "${GLIOMAKIT_HOMEPAGE}")
  set(EXTENSION_ICONURL "${_raw}/Icons/GliomaKit.png")
  set(EXTENSION_SCREENSHOTURLS "${_raw}/Screenshots/genotyper.png ${_raw}/Screenshots/survival.png")
endif()
set(EXTENSION_CONTRIBUTORS "The GliomaKit contributors")
set(EXTENSION_DESCRIPTION
  "Brain MRI to tumour mask, genotype, WHO 2021 type and prognosis. For research, not diagnosis.")
set(EXTENSION_LICENSE_FILE "${CMAKE_CURRENT_SOURCE_DIR}/LICENSE")
set(EXTENSION_README_FILE "${CMAKE_CURRENT_SOURCE_DIR}/README.md")
set(EXTENSION_DEPENDS "NA")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})
include(CMake/GliomaKitFiles.cmake)

add_subdirectory(GliomaGenotyper)
add_subdirectory(GliomaSurvival)
add_subdirectory(src)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
