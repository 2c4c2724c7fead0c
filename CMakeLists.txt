cmake_minimum_required(VERSION 3.18)
project(calve VERSION 0.1.0 LANGUAGES C)

option(CALVE_TESTS "Build the unit tests and the fault-injecting command" OFF)
option(CALVE_WERROR "Treat compiler warnings as errors" OFF)
set(CALVE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
# Assertions stay on in every build: they guard users' only copy of their data.
set(CMAKE_C_FLAGS_RELEASE "-O3")
set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O2 -g")
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wformat=2
                    -Wno-missing-field-initializers)
add_compile_options(-ffunction-sections -fdata-sections)
add_link_options(-Wl,--gc-sections)
add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64)
if(CALVE_WERROR)
    add_compile_options(-Werror)
endif()
if(CALVE_SANITIZE)
    add_compile_options(-fsanitize=${CALVE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
    add_link_options(-fsanitize=${CALVE_SANITIZE})
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(DEPS REQUIRED IMPORTED_TARGET libzstd liblz4 libdeflate libbrotlidec libbrotlienc jansson>=2.11
                  libxxhash sqlite3 yaml-0.1 zlib)
# Only their headers are needed: the libraries are loaded when a statement first uses them.
pkg_check_modules(LOADED REQUIRED libcurl>=7.54 libcrypto expat libpq)
find_library(SNAPPY_LIBRARY snappy REQUIRED)
find_library(ROARING_LIBRARY roaring REQUIRED)

# Everything but the fault switch, so that test builds differ from the product in that one object.
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/*.c)
list(FILTER core_sources EXCLUDE REGEX "/src/base/fault\\.c$")
add_library(calve_core OBJECT ${core_sources})
target_include_directories(calve_core PUBLIC include src)
target_compile_definitions(calve_core PUBLIC CALVE_VERSION="${PROJECT_VERSION}")
target_link_libraries(calve_core PUBLIC PkgConfig::DEPS ${SNAPPY_LIBRARY} ${ROARING_LIBRARY} Threads::Threads m
                      ${CMAKE_DL_LIBS})
set_source_files_properties(src/storage/http/client.c src/storage/http/digest.c src/storage/s3/xml.c
                            src/catalog/postgres.c PROPERTIES INCLUDE_DIRECTORIES "${LOADED_INCLUDE_DIRS}")

add_library(calve_static STATIC src/base/fault.c)
add_library(calve_shared SHARED src/base/fault.c)
target_link_libraries(calve_static PRIVATE calve_core)
target_link_libraries(calve_shared PRIVATE calve_core)
set_target_properties(calve_static calve_shared PROPERTIES OUTPUT_NAME calve)
set_target_properties(calve_shared PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)

# The command sees only include/.
file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.c)
add_library(calve_cli OBJECT ${cli_sources})
target_include_directories(calve_cli PRIVATE include)
target_link_libraries(calve_cli PUBLIC ${CMAKE_DL_LIBS})
add_executable(calve)
target_link_libraries(calve PRIVATE calve_cli calve_static)

# The few functions of the Python package that must not be written in Python.
add_library(calve_python MODULE python/glue.c python/interrupt.c)
target_link_libraries(calve_python PRIVATE calve_shared Threads::Threads)
target_include_directories(calve_python PRIVATE include)

if(SKBUILD)
    include(cmake/wheel.cmake)
else()
    include(cmake/install.cmake)
endif()

if(CALVE_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
