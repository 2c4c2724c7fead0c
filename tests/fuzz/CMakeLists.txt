add_library(fuzz_targets OBJECT targets.c files.c tables.c answers.c)
target_link_libraries(fuzz_targets PUBLIC simulated_disk)
target_link_options(fuzz_targets PUBLIC "LINKER:--wrap=calve_http_send" "LINKER:--wrap=calve_http_fetch"
                    "LINKER:--wrap=nanosleep")

add_executable(fuzz_replay replay.c)
target_link_libraries(fuzz_replay PRIVATE fuzz_targets simulated_disk)
set_target_properties(fuzz_replay PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

# Only clang can link it, but every build lists it for clang-tidy.
add_executable(fuzzer EXCLUDE_FROM_ALL driver.c)
target_link_libraries(fuzzer PRIVATE fuzz_targets simulated_disk)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
