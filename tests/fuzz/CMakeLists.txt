# The targets are built with every test build, which replays their corpus. With LONGPOLE_FUZZ they
# are also linked to libFuzzer; tests/fuzz/run sets that up.
option(LONGPOLE_FUZZ "Link the fuzz targets to libFuzzer (needs clang)" OFF)

add_library(fuzz_targets STATIC targets.c syntax_targets.c wire_targets.c format_targets.c
            stage_targets.c replay_targets.c web_targets.c http2_targets.c disk_targets.c)
target_include_directories(fuzz_targets PUBLIC .)
target_compile_definitions(fuzz_targets PUBLIC FUZZ_CORPUS="${CMAKE_CURRENT_SOURCE_DIR}/corpus")
target_link_libraries(fuzz_targets PUBLIC longpole_core)

add_library(fuzz_entry OBJECT entry.c)
target_link_libraries(fuzz_entry PUBLIC fuzz_targets)
if(LONGPOLE_FUZZ)
    add_executable(fuzz $<TARGET_OBJECTS:fuzz_entry>)
    set_target_properties(fuzz PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
    target_link_libraries(fuzz PRIVATE fuzz_targets -fsanitize=fuzzer)
endif()
