pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# The library with a fault switch that can be turned on, and the helpers that tests share.
file(GLOB support_sources CONFIGURE_DEPENDS unit/support/*.c)
add_library(calve_testing STATIC ${support_sources})
target_include_directories(calve_testing PUBLIC unit ../include ../src)
target_compile_definitions(calve_testing PUBLIC CALVE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(calve_testing PRIVATE calve_core PUBLIC PkgConfig::CMOCKA PkgConfig::DEPS)
foreach(function calve_deletes_for calve_writer_write calve_writer_finish calve_splicer_finish)
    target_link_options(calve_testing PUBLIC "LINKER:--wrap=${function}")
endforeach()

# One program for each unit/test_*.c, and for each tools/*.c that the Python tests drive.
file(GLOB programs CONFIGURE_DEPENDS unit/test_*.c tools/*.c)
foreach(source ${programs})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE calve_testing)
    if(name MATCHES "^test_")
        add_test(NAME ${name} COMMAND ${name})
    endif()
endforeach()
target_sources(slow_plan PRIVATE ../cli/terminal.c)

if(TARGET calve_cli)
    add_executable(calve-faulty)
    target_link_libraries(calve-faulty PRIVATE calve_cli calve_testing)
endif()

add_subdirectory(faults)
add_subdirectory(crash)
add_subdirectory(fuzz)
add_subdirectory(compat)
