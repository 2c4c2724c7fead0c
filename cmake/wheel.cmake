# The native part of the Python wheel: the library, the command, and every library that they load.
set_target_properties(calve calve_shared calve_python PROPERTIES INSTALL_RPATH "$ORIGIN")
# A wheel holds no links, so the library goes without its versioned names.
set_property(TARGET calve_shared PROPERTY VERSION)
set_property(TARGET calve_shared PROPERTY SOVERSION)
# The older kind of search path, unlike RUNPATH, also serves the libraries' own libraries.
target_link_options(calve PRIVATE -Wl,--disable-new-dtags)
target_link_options(calve_shared PRIVATE -Wl,--disable-new-dtags)
install(TARGETS calve calve_shared calve_python DESTINATION calve/_lib)

set(prefix "calve-")
set_property(SOURCE src/base/dynlib.c src/storage/http/trust.c cli/shell.c APPEND
             PROPERTY COMPILE_DEFINITIONS CALVE_CARRIED_PREFIX="${prefix}")
set(loaded "")
foreach(name curl crypto expat pq edit)
    find_library(LOADED_${name} ${name} HINTS ${LOADED_LIBRARY_DIRS} REQUIRED)
    list(APPEND loaded "${LOADED_${name}}")
endforeach()
install(CODE "set(prefix \"${prefix}\")
              set(loaded \"${loaded}\")
              set(engine \"$<TARGET_FILE:calve_shared>\")
              set(notices \"${SKBUILD_METADATA_DIR}/licenses/carried\")")
install(SCRIPT cmake/carry.cmake)
