add_library(simulated_disk OBJECT disk.c)
target_include_directories(simulated_disk PUBLIC .)
target_link_libraries(simulated_disk PUBLIC calve_testing)
target_link_options(simulated_disk PUBLIC "LINKER:--wrap=calve_io_new")

add_executable(simulate simulate.c model.c json_memo.c)
target_link_libraries(simulate PRIVATE simulated_disk)
target_link_options(simulate PRIVATE "LINKER:--wrap=json_loadb")
add_test(NAME simulate COMMAND simulate 1 $<IF:$<CONFIG:Release>,500,20>)
