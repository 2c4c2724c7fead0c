# Built against an installed Calve:
#   cmake -S examples -B build-examples -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build-examples
cmake_minimum_required(VERSION 3.18)
project(calve_examples LANGUAGES C)

find_package(calve REQUIRED)
foreach(name delete_user sum_column)
    add_executable(${name} ${name}.c)
    target_link_libraries(${name} PRIVATE calve::calve)
endforeach()
