# test_releases.py builds these itself. They are listed for clang-tidy.
file(GLOB release_programs CONFIGURE_DEPENDS */program.c)
add_library(release_programs OBJECT EXCLUDE_FROM_ALL ${release_programs})
target_include_directories(release_programs PRIVATE ${PROJECT_SOURCE_DIR}/include)
