gliomakit_add_folder(GliomaKitPackage)

# The Install button reads the requirements from it.
configure_file(
  "${PROJECT_SOURCE_DIR}/pyproject.toml"
  "${CMAKE_BINARY_DIR}/${Slicer_QTSCRIPTEDMODULES_LIB_DIR}/gliomakit/pyproject.toml"
  COPYONLY)
