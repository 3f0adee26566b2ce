# Each FOLDER/test_NAME.c is one cmocka program, unit/FOLDER_test_NAME.
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# gold links these hundred programs in a third of the default linker's time.
find_program(GOLD ld.gold)
if(GOLD)
    add_link_options(-fuse-ld=gold)
endif()

file(GLOB_RECURSE tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} test_*.c)
foreach(source ${tests})
    string(REGEX REPLACE "\\.c$" "" name ${source})
    string(REPLACE "/" "_" name ${name})
    add_executable(${name} ${source})
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/unit)
    target_include_directories(${name} PRIVATE .)
    target_link_libraries(${name} PRIVATE longpole_core PkgConfig::CMOCKA)
    add_test(NAME ${name} COMMAND ${name})
endforeach()

target_link_options(engine_test_counters PRIVATE LINKER:--wrap=lp_recorder_snapshot)
target_compile_definitions(compat_fio_test_options
    PRIVATE FIO_MANUAL="${PROJECT_SOURCE_DIR}/docs/fio.md")

add_subdirectory(../fuzz fuzz)
target_link_libraries(test_fuzz_corpus PRIVATE fuzz_targets)
