# The native part of the Python wheel: the library, the command, and the libraries that they load.
set_target_properties(calve calve_shared calve_python PROPERTIES INSTALL_RPATH "$ORIGIN")
# A wheel holds no links, so the library goes without its versioned names.
set_property(TARGET calve_shared PROPERTY VERSION)
set_property(TARGET calve_shared PROPERTY SOVERSION)
# The older kind of search path, unlike RUNPATH, also serves the libraries' own libraries.
target_link_options(calve PRIVATE -Wl,--disable-new-dtags)
target_link_options(calve_shared PRIVATE -Wl,--disable-new-dtags)
install(TARGETS calve calve_shared calve_python DESTINATION calve/_lib)

# The C and C++ runtimes belong to the system.
install(CODE [[
    file(GET_RUNTIME_DEPENDENCIES LIBRARIES "$<TARGET_FILE:calve_shared>" RESOLVED_DEPENDENCIES_VAR needed
         PRE_EXCLUDE_REGEXES "^ld-" "^lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\\+\\+)\\.so")
    foreach(library IN LISTS needed)
        get_filename_component(name "${library}" NAME)
        get_filename_component(real "${library}" REALPATH)
        file(INSTALL "${real}" RENAME "${name}" DESTINATION "${CMAKE_INSTALL_PREFIX}/calve/_lib")
    endforeach()
]])
