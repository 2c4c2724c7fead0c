# Copies into a wheel the libraries that `engine` links, those in `loaded`, and all that they need in turn.
#
# Each copy takes a name that starts with `prefix`. A process holds one library of each name, so under their own
# names ours would be mixed with the versions that Python's ssl module or another package loads.
cmake_policy(VERSION 3.18)
set(folder "${CMAKE_INSTALL_PREFIX}/calve/_lib")

function(output_of variable)
    execute_process(COMMAND ${ARGN} OUTPUT_VARIABLE output RESULT_VARIABLE failed ERROR_QUIET
                    OUTPUT_STRIP_TRAILING_WHITESPACE)
    if(failed)
        set(output "")
    endif()
    set(${variable} "${output}" PARENT_SCOPE)
endfunction()

function(patch)
    execute_process(COMMAND patchelf ${ARGN} RESULT_VARIABLE failed)
    if(failed)
        message(FATAL_ERROR "patchelf ${ARGN}: ${failed}")
    endif()
endfunction()

# Sets `source` to the name and version of the library's source package, and `licences` to its notices.
function(find_origin library)
    get_filename_component(file "${library}" NAME)
    output_of(owner dpkg-query --search "*-linux-*/${file}")
    if(owner MATCHES "^([^ :,]+)(:[^ :,]+)?[:,] ")
        set(licences "/usr/share/doc/${CMAKE_MATCH_1}/copyright")
        output_of(source dpkg-query --show "--showformat=\${source:Package} \${source:Version}"
                  "${CMAKE_MATCH_1}${CMAKE_MATCH_2}")
    else()
        output_of(source rpm --query --file "${library}" --queryformat "%{SOURCERPM}")
        output_of(licences rpm --query --file "${library}" --licensefiles)
        string(REPLACE "\n" ";" licences "${licences}")
    endif()
    set(source "${source}" PARENT_SCOPE)
    set(licences "${licences}" PARENT_SCOPE)
endfunction()

function(add_notice name library)
    find_origin("${library}")
    set(text "")
    foreach(licence IN LISTS licences)
        if(EXISTS "${licence}")
            file(READ "${licence}" part)
            string(APPEND text "${part}")
        endif()
    endforeach()
    if(text STREQUAL "")
        message(WARNING "No licence was found for ${library}. Add it before passing this wheel on.")
        file(APPEND "${notices}/README" "${name}: its licence was not found. ${source}\n")
        return()
    endif()
    file(WRITE "${notices}/${name}.txt" "${text}")
    file(APPEND "${notices}/README" "${name}: ${source}\n")
    # Debian's notices only point at the common licences.
    string(REGEX MATCHALL "/usr/share/common-licenses/[A-Za-z0-9.-]*[A-Za-z0-9]" common "${text}")
    foreach(licence IN LISTS common)
        get_filename_component(title "${licence}" NAME)
        if(EXISTS "${licence}")
            file(READ "${licence}" part)
            file(WRITE "${notices}/common-licenses/${title}" "${part}")
        endif()
    endforeach()
endfunction()

# The C and C++ runtimes belong to the system.
file(GET_RUNTIME_DEPENDENCIES LIBRARIES "${engine}" ${loaded} RESOLVED_DEPENDENCIES_VAR needed
     CONFLICTING_DEPENDENCIES_PREFIX twice
     PRE_EXCLUDE_REGEXES "^ld-" "^lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\\+\\+)\\.so")
foreach(name IN LISTS twice_FILENAMES)
    list(GET twice_${name} 0 library)
    list(APPEND needed "${library}")
endforeach()

output_of(system sh -c ". /etc/os-release && echo \"$PRETTY_NAME\"")
file(WRITE "${notices}/README"
     "The libraries in calve/_lib whose names start with ${prefix} are copies from ${system},\n"
     "changed only in their names and search paths. Each may be replaced by another build. Its licence is in\n"
     "this folder, and its source is the package of that system that is named below.\n\n")
set(names "")
set(renamings "")
foreach(library IN LISTS loaded needed)
    get_filename_component(library "${library}" REALPATH)
    output_of(name patchelf --print-soname "${library}")
    if(name STREQUAL "")
        message(FATAL_ERROR "patchelf is missing, or ${library} is not a shared library")
    elseif(NOT name IN_LIST names)
        list(APPEND names "${name}")
        list(APPEND renamings --replace-needed "${name}" "${prefix}${name}")
        file(INSTALL "${library}" RENAME "${prefix}${name}" DESTINATION "${folder}")
        add_notice("${name}" "${library}")
    endif()
endforeach()
foreach(name IN LISTS names)
    patch(--set-soname "${prefix}${name}" "${folder}/${prefix}${name}")
    patch(${renamings} "${folder}/${prefix}${name}")
    patch(--force-rpath --set-rpath "$ORIGIN" "${folder}/${prefix}${name}")
endforeach()
patch(${renamings} "${folder}/calve" "${folder}/libcalve.so")
