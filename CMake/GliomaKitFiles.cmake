# Slicer packages only the files that it is given, so they are found rather than typed.

# Set `scripts` and `resources` to the files to ship from `folder`, relative to it.
function(gliomakit_list_files folder scripts resources)
  if(NOT CMAKE_SCRIPT_MODE_FILE)
    set(follow CONFIGURE_DEPENDS)
  endif()
  file(GLOB_RECURSE files RELATIVE "${folder}" ${follow} "${folder}/*")
  list(FILTER files EXCLUDE REGEX "(^|/)(\\.|__pycache__/|CMakeLists\\.txt$)|\\.egg-info/")
  set(python ${files})
  list(FILTER python INCLUDE REGEX "\\.py$")
  list(FILTER files EXCLUDE REGEX "\\.py$")
  set(${scripts} ${python} PARENT_SCOPE)
  set(${resources} ${files} PARENT_SCOPE)
endfunction()

# Ship the current folder's files among Slicer's scripted modules.
function(gliomakit_add_folder name)
  gliomakit_list_files("${CMAKE_CURRENT_SOURCE_DIR}" scripts resources)
  slicerMacroBuildScriptedModule(NAME ${name} SCRIPTS ${scripts} RESOURCES ${resources})
endfunction()
